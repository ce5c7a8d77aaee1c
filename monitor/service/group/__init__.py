"""Replicas on one consumer group. Each judges its share of the partitions, and one of them also tracks.

    cells --> every replica judges --> verdicts topic --> the tracker --> state topic --> every replica's folder

Kafka does all the coordination: the group assigns the work, the verdict topic's one partition picks the tracker and
puts claims in order, and a transactional id fences a tracker that has been replaced.
"""
