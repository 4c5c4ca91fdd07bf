package member

import (
	"crypto/tls"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "driftguard.io/driftguard/api/v1"
)

// Fault says why a member cannot be reached or read. Its message holds no credentials.
type Fault struct {
	Reason  v1.Reason
	Message string
}

func (f *Fault) Error() string { return f.Message }

// Faultf returns a Fault with a formatted message.
func Faultf(reason v1.Reason, format string, args ...any) *Fault {
	return &Fault{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Classify names the cause of a failed call to a member.
func Classify(err error) *Fault {
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault
	}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case apierrors.IsUnauthorized(err):
		return Faultf(v1.ReasonUnauthorized, "the member rejects the credentials, which may have expired or been revoked")
	case apierrors.IsForbidden(err):
		return Faultf(v1.ReasonNoPermission, "%.1000s", err)
	case badCertificate:
		return Faultf(v1.ReasonBadCertificate, "%.1000s", err)
	default:
		return Faultf(v1.ReasonUnreachable, "%.1000s", err)
	}
}

// Unanswered reports whether a call failed with no answer from the API server, so that the next would fare no better.
func Unanswered(err error) bool {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	return err != nil && !answered
}
