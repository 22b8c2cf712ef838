image: localhost/plimsoll/upstream:test
# The APIServices to register.
versions: [v1beta1]
# A CA as PEM, instead of insecureSkipTLSVerify.
caBundle: ""
# Use the labels and names of upstream's components.yaml, not those of its chart.
plainManifest: false
