package etcdclient

import "google.golang.org/protobuf/proto"

// admit asks the gate, if there is one. It comes before a request's record, so one that
// is refused is no call of the history.
func (d *Dialer) admit(why Cause, request proto.Message) error {
	switch {
	case d.Gate == nil:
		return nil
	case why.Housekeeping:
		return d.report(d.Gate.CheckHousekeeping(request))
	}
	return d.report(d.Gate.CheckWorkload(request))
}

func (d *Dialer) report(refusal error) error {
	if refusal != nil && d.Refused != nil {
		d.Refused(refusal)
	}
	return refusal
}
