// Command sandbox starts and stops a sandbox in the background. Run it from the repository's root.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/test/internal/operator"
	"driftguard.io/driftguard/test/sandbox"
)

const (
	ready = "ready"
	// lockFile holds the supervisor's id. The supervisor and every child hold its
	// lock, so the id is that of our process group for as long as it is locked.
	lockFile = "supervisor.lock"
)

func main() {
	verbs := map[string]func(dir string) error{"up": up, "down": down, "supervise": supervise}
	if len(os.Args) != 3 || verbs[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: sandbox up|down DIR")
		os.Exit(2)
	}
	dir, err := filepath.Abs(os.Args[2])
	if err == nil {
		err = verbs[os.Args[1]](dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

func up(dir string) error {
	if err := down(dir); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return fmt.Errorf("%w; it is not a sandbox, so remove it yourself", err)
	}
	cmd := exec.Command(os.Args[0], "supervise", dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	if result, _ := io.ReadAll(pipe); string(result) != ready {
		return fmt.Errorf("%s\nThe logs are in %s", result, dir)
	}
	fmt.Printf("The contexts hub, east and west are ready:\n  export KUBECONFIG=%s PATH=\"$PWD/bin:$PATH\"\n", filepath.Join(dir, "kubeconfig"))
	return nil
}

// supervise runs the stand-ins until SIGTERM. It reports on its standard output and closes it.
func supervise(dir string) error {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	s := &sandbox.Sandbox{}
	defer func() { s.Stop() }()
	root, err := os.Getwd()
	if err == nil {
		err = sandbox.Steps(
			func() error { return lock(dir) },
			func() error {
				enforcement, err := member.ParseEnforcement(os.Getenv("ENFORCEMENT"))
				if err != nil {
					return fmt.Errorf("ENFORCEMENT: %w", err)
				}
				s, err = sandbox.New(ctx, sandbox.Options{Root: root, Dir: dir, Assets: os.Getenv("KUBEBUILDER_ASSETS"), Enforcement: enforcement})
				return err
			},
			func() error {
				switch controllers := os.Getenv("CONTROLLERS"); controllers {
				case "", "stand-in":
					return nil
				case "real":
					return s.StartControllers(ctx)
				default:
					return fmt.Errorf("CONTROLLERS is %q, but must be stand-in or real", controllers)
				}
			},
			func() error {
				switch source := os.Getenv("SOURCE"); source {
				case "", "driftguard":
					return s.Up(ctx)
				case "testudo":
					if err := s.UpBesideTestudo(ctx); err != nil {
						return err
					}
					_, err := operator.Start(ctx, s)
					return err
				default:
					return fmt.Errorf("SOURCE is %q, but must be driftguard or testudo", source)
				}
			},
		)
	}
	if err != nil {
		fmt.Print(err)
		return err
	}
	fmt.Print(ready)
	_ = os.Stdout.Close()
	<-ctx.Done()
	return nil
}

func lock(dir string) error {
	// Unlike os.OpenFile, this leaves the descriptor open in children.
	fd, err := syscall.Open(filepath.Join(dir, lockFile), syscall.O_CREAT|syscall.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = syscall.Write(fd, []byte(strconv.Itoa(os.Getpid())))
	return errors.Join(err, syscall.Flock(fd, syscall.LOCK_EX))
}

func down(dir string) error {
	file, err := os.Open(filepath.Join(dir, lockFile))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	text, _ := io.ReadAll(file)
	stopped := func() bool { return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil }

	if group, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && group > 1 && !stopped() {
		deadline := time.Now().Add(5 * time.Second)
		if syscall.Kill(group, syscall.SIGTERM) != nil {
			deadline = time.Now()
		}
		for !stopped() {
			if time.Now().After(deadline) && syscall.Kill(-group, syscall.SIGKILL) != nil {
				break
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	return os.RemoveAll(dir)
}
