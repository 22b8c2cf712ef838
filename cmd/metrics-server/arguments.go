package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
)

// logIgnoredArguments logs the positional arguments, which kubernetes-sigs/metrics-server ignores too.
// Where one follows a boolean flag, as in "--kubelet-insecure-tls false", it also logs the value that is in effect.
func logIgnoredArguments(log klog.Logger, flags *pflag.FlagSet, commandLine, positional []string) {
	if len(positional) == 0 {
		return
	}
	log.Info("Ignoring arguments that are not flags", "arguments", positional)
	for i := 1; i < len(commandLine); i++ {
		name, isFlag := strings.CutPrefix(commandLine[i-1], "--")
		flag, argument := flags.Lookup(name), commandLine[i]
		if isFlag && flag != nil && flag.Value.Type() == "bool" && slices.Contains(positional, argument) {
			log.Info(fmt.Sprintf(`--%[1]s is %[2]s: the argument %[3]q after it is ignored. A boolean flag takes a value only after "=", as in --%[1]s=false`,
				flag.Name, flag.Value, argument))
		}
	}
}
