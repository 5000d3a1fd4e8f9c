"""The demo's embedded broker, which quick tests get in the place of Apache Kafka."""

from headrace_cli.demo.embedded_broker import PARTITIONS_PER_TOPIC, EmbeddedBroker
from tests.support.servers.kafka_topics import TIMEOUT_SECONDS, KafkaTopics, unique_topic_name


class MockKafka(KafkaTopics):
    """It has no admin API, and keeps only a few MB of each partition."""

    def __enter__(self):
        self._broker = EmbeddedBroker().__enter__()
        self._single_partition_topics = set()
        self.bootstrap_servers = self._broker.bootstrap_servers
        return self

    def __exit__(self, *details):
        self._broker.__exit__(*details)

    def admin(self):
        raise RuntimeError("The embedded broker cannot do this. Take the fixture `apache_kafka`.")

    def damage(self, *_):
        self.admin()

    def create_topic(self, partitions=1, *, name=None, settings=None):
        if settings or partitions not in (1, PARTITIONS_PER_TOPIC):
            return super().create_topic(partitions, name=name, settings=settings)
        name = name or unique_topic_name()
        self._broker.create_topic(name)
        if partitions == 1:
            self._single_partition_topics.add(name)
        return name

    def produce(self, topic, messages, *, partition=None, **options):
        if topic in self._single_partition_topics:
            partition = 0  # the mock's other partitions stay empty
        super().produce(topic, messages, partition=partition, **options)

    def topics(self):
        topics = self.producer().list_topics(timeout=TIMEOUT_SECONDS).topics
        return {name: len(topic.partitions) for name, topic in topics.items()}
