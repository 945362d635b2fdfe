"""Samples from monitoring systems: their files, and the queries put to Prometheus and InfluxDB."""
