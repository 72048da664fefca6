"""What `compare` measures, once a scan is in its target's frame.

mesh_distances.py   distances from a mesh, by mesh_topology.py, outside.py and deep_dents.py
cloud_distances.py  distances from a cloud, by m3c2.py, crossings.py, stations.py and signs.py
comparison.py       the result and its verdict, by strays.py, coverage.py, regions.py and volumes.py
"""
