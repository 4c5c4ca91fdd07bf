package harness

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "driftguard.io/driftguard/api/v1"
)

var advised = regexp.MustCompile(`(?m)(?:^ *|: )(kubectl .*)$`)

// Commands returns the commands that a message advises, in order.
func Commands(message string) (commands []string) {
	// A policy's message is one line.
	message = strings.NewReplacer("   kubectl ", "\n  kubectl ", "  # if the hub is down: ", "\n  ").Replace(message)
	for _, match := range advised.FindAllStringSubmatch(message, -1) {
		command, _, _ := strings.Cut(match[1], "  # ")
		commands = append(commands, command)
	}
	return commands
}

// Shell runs a command as a user would paste it, and answers yes to its question.
func (e Env) Shell(command string) (string, error) {
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Env = e.Command(ctx, "kubectl").Env
	cmd.Env = append(cmd.Env, "PATH="+strings.Join([]string{e.Bin, e.Assets, os.Getenv("PATH")}, string(os.PathListSeparator)))
	cmd.Stdin = strings.NewReader("y\n")
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", command, err, out)
	}
	return string(out), nil
}

// Follow runs the first command that a message advises, which must succeed.
func (e Env) Follow(message string) string {
	GinkgoHelper()
	commands := Commands(message)
	Expect(commands).NotTo(BeEmpty(), "no command in: %s", message)
	return Must(e.Shell(commands[0]))
}

// OnCall binds the shipped roles for people to a user, and returns the flag that makes kubectl act as that user.
func (e Env) OnCall(operator bool) string {
	GinkgoHelper()
	user := fmt.Sprint("on-call-", apps.Add(1))
	Must(e.Kubectl("", "create", "clusterrolebinding", user, "--clusterrole=driftguard-viewer", "--user="+user))
	verb := "list"
	if operator {
		Must(e.Kubectl("", "-n", v1.DefaultNamespace, "create", "rolebinding", user, "--role=driftguard-operator", "--user="+user))
		verb = "create"
	}
	Eventually(func() (string, error) {
		return e.Kubectl("", "-n", v1.DefaultNamespace, "auth", "can-i", verb, "disasteroperations", "--as="+user)
	}).Should(Say("yes"))
	return "--as=" + user
}
