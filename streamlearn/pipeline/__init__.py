"""The three stages (score, join, learn) as functions of batches: no Kafka, threads or clock."""
