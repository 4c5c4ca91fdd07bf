package enforce

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/member"
)

func TestARejectedConfigurationIsNotCalledUnreachable(t *testing.T) {
	for err, want := range map[error]v1.Reason{
		apierrors.NewInvalid(schema.GroupKind{}, "driftguard", nil): v1.ReasonConfigurationRejected,
		apierrors.NewRequestEntityTooLargeError("limit"):            v1.ReasonConfigurationRejected,
		context.DeadlineExceeded:                                    v1.ReasonUnreachable,
	} {
		NewWithT(t).Expect(classifyInstall(&member.Member{}, err).Reason).To(BeEquivalentTo(want))
	}
}
