models:
  - name: int_hosts_linked
    description: >
      One row per UTC day with NIC samples, link to a switch at that day's noon, and name by which
      monitoring may know the link's node.
    config:
      materialized: view
      meta:
        stage: accounting
  - name: int_job_network
    description: One row per attempt with samples of its NICs.
    config:
      meta:
        needs: [rollups.traffic]
  - name: int_job_nics
    description: One row per attempt and NIC.
    config:
      meta:
        needs: [rollups.traffic]
  - name: int_switch_links
    description: One row per node or NIC, leaf switch and period.
    config:
      meta:
        stage: accounting
  - name: int_topologies_merged
    description: One row per topology, node or NIC, and leaf switch.
    config:
      meta:
        stage: identity
