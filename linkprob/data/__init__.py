"""Link sets and networks: containers, readers, simulators and splits."""
