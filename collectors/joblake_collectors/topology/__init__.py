"""Which switch each node is cabled to: topology.conf, topology.yaml and tables of switches."""
