// Package rehearsal lets the plugin ask the manager to look at the members, with no right beyond
// that to create an operation, and with nothing stored.
//
// The question is a dry-run create of an operation that has the Annotation. Any replica answers it
// by refusing the request, because a refusal is the only answer of a validating webhook that can
// carry more than a few lines. A manager that does not know the annotation admits the dry run.
package rehearsal

import (
	"encoding/json"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"driftguard.io/driftguard/internal/engine"
	"driftguard.io/driftguard/internal/readiness"
)

// Annotation holds the Question. config/webhook/conditions.yaml routes by it.
const Annotation = "driftguard.io/rehearse"

// Question says how much the manager is to find out.
type Question string

// The questions.
const (
	// Plan is the move's Preflight without the readiness checks, and is quick.
	Plan Question = "plan"
	// Preflight is all of it.
	Preflight Question = "preflight"
	// Readiness is the readiness checks alone.
	Readiness Question = "readiness"
)

// Answer has the Report for Readiness, and else the Rehearsal.
type Answer struct {
	Rehearsal engine.Rehearsal `json:"rehearsal,omitzero"`
	Report    readiness.Report `json:"report,omitzero"`
}

const answerCause metav1.CauseType = "RehearsalAnswer"

// Status returns the refusal that carries the answer.
func (a Answer) Status() *metav1.Status {
	// These types hold nothing that can fail to encode.
	encoded, _ := json.Marshal(a)
	return &metav1.Status{
		Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: "this is a rehearsal, and its result is in the details",
		Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: answerCause, Message: string(encoded)}}},
	}
}

// In returns the answer in the error of a dry-run create, if it has one.
func In(err error) (answer Answer, ok bool) {
	cause, ok := apierrors.StatusCause(err, answerCause)
	if !ok {
		return Answer{}, false
	}
	err = json.Unmarshal([]byte(cause.Message), &answer)
	return answer, err == nil
}
