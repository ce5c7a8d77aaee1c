"""Where cells come from: files, a watched folder or Kafka."""
