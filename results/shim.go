package results

type Member = MemberResult             // shim: results.MemberResult
type ControlPlane = ControlPlaneResult // shim: results.ControlPlaneResult
