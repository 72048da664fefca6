# Transport between the geodesics to the anchors.
task: alignment
_target_: alignlab.solvers.alignment.signature_ot.SignatureTransport
neighbours: 2
