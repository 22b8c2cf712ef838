# Adds hints to the validation errors of the VerticalPodAutoscaler CRD, without changing the set of valid values.

# The API server prints a pattern that a quantity fails. A group that repeats zero times adds text and matches nothing.
/^ +pattern: .*KMGTPE/ { sub(/pattern: /, "&(?:a quantity such as 500m or 1Gi){0}") }

{ print }

# YAML parses an unquoted Off as false. The API server evaluates no CEL rule after a type error, so the hint is an enum.
# Every value but false matches the second alternative. For false, the API server reports the first alternative's
# error, which quotes the hint. The field's own type and enum still apply.
/^ +(mode|updateMode):$/ {
	indentation = substr($0, 1, match($0, /[^ ]/) - 1) "  "
	print indentation "anyOf:"
	print indentation "- enum: [\"'Off' in quotes, because YAML reads an unquoted Off as false\"]"
	print indentation "- not: {enum: [false]}"
}
