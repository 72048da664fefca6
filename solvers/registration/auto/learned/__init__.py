"""The learned verifier, for clouds whose noise and warp are about as large as the detail that the search sees.

evidence.py, shared_points.py   what is measured at a pose
network.py                      from that evidence to log odds
verifier.py                     the two together, as a `Verifier`
confidence.py, assess.py        the choice of a pose, and how far to trust it
"""
