package kind

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/etcdbench/etcdbench/history"
)

func TestReadinessIsFollowedThroughStaleAndMissedLists(t *testing.T) {
	statuses := map[byte]corev1.ConditionStatus{'+': corev1.ConditionTrue, '-': corev1.ConditionFalse, '?': corev1.ConditionUnknown}
	// Each word is a list, with the node's status and the time of its last transition.
	for lists, want := range map[string]string{
		"+1 +1":          "",
		"+1 ?2 ?2 +3":    "not-ready back",
		"+1 ?2 +1 ?2":    "not-ready",
		"+1 ?2 -3 +4 ?2": "not-ready back",
		"+1 +3":          "not-ready back",
		"-1 -1 +2":       "back",
	} {
		rec := &memory{}
		r := readiness{rec: rec}
		for list := range strings.FieldsSeq(lists) {
			ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: statuses[list[0]], LastTransitionTime: metav1.Unix(int64(list[1]), 0)}
			r.note([]corev1.Node{{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeDiskPressure}, ready}}}})
		}
		var changes []string
		for _, record := range rec.records {
			changes = append(changes, string(record.(*history.ComponentEvent).Change))
		}
		if got := strings.Join(changes, " "); got != want {
			t.Errorf("%s gives %q, want %q", lists, got, want)
		}
	}
}
