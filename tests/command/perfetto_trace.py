"""Reads a Perfetto trace with Perfetto's own protobuf classes, by its trace processor's rules."""

import zlib
from collections import defaultdict
from dataclasses import dataclass

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

TABLES = ["event_categories", "event_names", "debug_annotation_names"]
VALUES = "debug_annotation_string_values"


@dataclass
class Slice:
    category: str | None
    name: str
    track: int
    start: int
    args: dict
    flows: list
    depth: int
    duration: int | None = None


def packets_of(data):
    trace = Trace.FromString(data)
    known = Trace.FromString(data)
    known.DiscardUnknownFields()
    assert known == trace
    for packet in trace.packet:
        if packet.HasField("compressed_packets"):
            assert packet.ByteSize() < 512_000
            yield from packets_of(zlib.decompress(packet.compressed_packets))
        else:
            yield packet


class Timeline:
    """Times are Unix times. Events are sorted by time, ties staying in the file's order, and an
    end closes the newest open slice of its track."""

    def __init__(self, path):
        self.tracks, self.slices, self.counters = {}, [], defaultdict(list)
        self.texts = {table: {} for table in [*TABLES, VALUES]}
        first, *rest = packets_of(path.read_bytes())
        assert first.sequence_flags & first.SEQ_INCREMENTAL_STATE_CLEARED
        clocks = {clock.clock_id: clock.timestamp for clock in first.clock_snapshot.clocks}
        self.base = clocks[1] - clocks[first.clock_snapshot.primary_trace_clock]
        events = []
        for packet in rest:
            assert packet.trusted_packet_sequence_id == first.trusted_packet_sequence_id != 0
            self.intern(packet.interned_data)
            if packet.HasField("track_descriptor"):
                self.describe(packet.track_descriptor)
            else:
                events.append(self.resolve(packet))
        self.replay(sorted(events, key=lambda event: event[1].start))

    def intern(self, data):
        for table, texts in self.texts.items():
            for entry in getattr(data, table):
                assert entry.iid and entry.iid not in texts
                texts[entry.iid] = entry.str.decode() if table == VALUES else entry.name

    def describe(self, track):
        assert track.uuid and track.uuid not in self.tracks
        assert not track.parent_uuid or track.parent_uuid in self.tracks
        self.tracks[track.uuid] = track

    def value(self, annotation):
        kind = annotation.WhichOneof("value")
        value = getattr(annotation, kind)
        return self.texts[VALUES][value] if kind == "string_value_iid" else value

    def resolve(self, packet):
        event = packet.track_event
        categories, names, keys = (self.texts[table] for table in TABLES)
        assert event.track_uuid in self.tracks
        assert packet.sequence_flags & packet.SEQ_NEEDS_INCREMENTAL_STATE
        return event, Slice(
            next((categories[iid] for iid in event.category_iids), None),
            names[event.name_iid] if event.name_iid else event.name,
            event.track_uuid,
            self.base + packet.timestamp,
            {keys[each.name_iid]: self.value(each) for each in event.debug_annotations},
            list(event.flow_ids),
            depth=0,
        )

    def replay(self, events):
        stacks = defaultdict(list)
        for event, made in events:
            stack, track = stacks[made.track], self.tracks[made.track]
            assert track.HasField("counter") == (event.type == TrackEvent.TYPE_COUNTER)
            if event.type == TrackEvent.TYPE_COUNTER:
                owner = self.tracks[track.parent_uuid].process.process_name.rpartition(": ")[2]
                self.counters[owner, track.name].append(event.counter_value)
            elif event.type == TrackEvent.TYPE_SLICE_END:
                ended = stack.pop()
                ended.duration = made.start - ended.start
            else:
                made.depth = len(stack)
                self.slices.append(made)
                if event.type == TrackEvent.TYPE_SLICE_BEGIN:
                    stack.append(made)
        assert not any(stacks.values())

    def of(self, category):
        return [each for each in self.slices if each.category == category]
