package workload

import (
	"fmt"
	"regexp"
	"strings"

	v1 "driftguard.io/driftguard/api/v1"
)

// kubectl takes a cluster's name for that of its context.
func kubectl(cluster v1.ClusterName, namespace, arguments string) string {
	return fmt.Sprintf("kubectl --context %s -n %s %s", cluster, namespace, arguments)
}

// Command returns the shell command that puts a workload into a state by hand.
func (k *Kind) Command(cluster v1.ClusterName, w v1.Workload) string {
	patch := fmt.Sprintf("patch %s %s --type=merge", k.Qualified(), ShellWord(w.Name))
	command := kubectl(cluster, w.Namespace, patch+" -p "+ShellWord(string(k.Stop.Patch(w))))
	if k.Handover == nil || w.Replicas == 0 {
		return command
	}
	return kubectl(cluster, w.Namespace, patch+" --subresource=status -p '"+k.Handover(`'$(date -u +%FT%TZ)'`)+"'") + " && " + command
}

var plainWord = regexp.MustCompile(`^[\w@:/.-]+$`)

// ShellWord quotes any text for a command that is to be copied.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
