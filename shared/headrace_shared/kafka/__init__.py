"""Reading Kafka: connections to brokers, fetch requests, and the records in their replies."""
