package main

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2/textlogger"
)

func TestLogIgnoredArgumentsNamesThemAndTheEffectiveValue(t *testing.T) {
	for commandLine, expectedLines := range map[string][]string{
		"--insecure --port 443":             nil,
		"--insecure=false":                  nil,
		"/metrics-server --insecure":        {`["/metrics-server"]`},
		"--insecure true":                   {`["true"]`, `--insecure is true: the argument \"true\"`},
		"--insecure false --port 443":       {`["false"]`, `--insecure is true: the argument \"false\"`},
		"--insecure no --insecure=false":    {`["no"]`, `--insecure is false`},
		"--port 443 443 --insecure=true no": {`["443","no"]`},
		"-- --port=443":                     {`["--port=443"]`},
	} {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		flags.Bool("insecure", false, "")
		flags.Int("port", 0, "")
		if err := flags.Parse(strings.Fields(commandLine)); err != nil {
			t.Fatal(err)
		}
		var output strings.Builder
		logIgnoredArguments(textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&output))), flags, strings.Fields(commandLine), flags.Args())
		if strings.Count(output.String(), "\n") != len(expectedLines) {
			t.Errorf("%s: expected %d lines in:\n%s", commandLine, len(expectedLines), &output)
		}
		for _, expected := range expectedLines {
			if !strings.Contains(output.String(), expected) {
				t.Errorf("%s: expected %s in:\n%s", commandLine, expected, &output)
			}
		}
	}
}
