"""The pipeline on Kafka: workers, snapshots, metrics and health."""
