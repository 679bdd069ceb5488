"""Reads an export with a stock parser, and prints JSON. Usage: read.py rows|totals|table FORMAT FILE"""

import collections
import csv
import json
import sys


def read_csv(file, **dialect):
    with open(file, newline="", encoding="utf-8") as text:
        yield from csv.DictReader(text, strict=True, **dialect)


def read_piom(file):
    return read_csv(file, delimiter="\t", quoting=csv.QUOTE_NONE)


def read_parquet(file):
    import pyarrow.parquet

    table = pyarrow.parquet.read_table(file)
    table.validate(full=True)
    rows = table.to_pylist()
    lost = sum(row["count"] for row in rows if row["op"] == "lost")
    assert int(table.schema.metadata[b"ckptrace.lost_events"]) == lost
    return rows


def read_perfetto(file):
    """A row for each slice. Checks what the viewer relies on: known fields, declared tracks, no overlap."""
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TracePacket, TrackEvent

    with open(file, "rb") as binary:
        trace = Trace.FromString(binary.read())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size, "a field is not in Perfetto's definition"
    assert trace.packet[0].sequence_flags == TracePacket.SEQ_INCREMENTAL_STATE_CLEARED
    tracks, texts, begun, clocks = {0: []}, {}, {}, collections.Counter()
    for packet in trace.packet:
        assert packet.trusted_packet_sequence_id == 1
        texts.update((text.iid, text.str.decode()) for text in packet.interned_data.debug_annotation_string_values)
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            assert track.uuid not in tracks
            tracks[track.uuid] = [*tracks[track.parent_uuid], track.name]
        if not packet.HasField("track_event"):
            continue
        event, track = packet.track_event, packet.track_event.track_uuid
        assert packet.timestamp >= clocks[track]
        clocks[track] = packet.timestamp
        if event.type == TrackEvent.TYPE_SLICE_END:
            row = begun.pop(track)
            yield row | {"duration_ns": packet.timestamp - row["start_ns"]}
            continue
        assert track not in begun
        row = {"op": event.name, "layer": event.categories[0], "track": tracks[track], "start_ns": packet.timestamp}
        for note in event.debug_annotations:
            row[note.name] = texts[note.string_value_iid] if note.HasField("string_value_iid") else note.int_value
        if event.type == TrackEvent.TYPE_INSTANT:
            yield row
        else:
            assert event.type == TrackEvent.TYPE_SLICE_BEGIN
            begun[track] = row
    assert not begun


def as_table_row(form, row):
    """The row with the columns that `totals` needs."""
    if form == "piom":
        op, name = row["posix"], row["namefile"]
        count = name.split()[-2].replace(",", "") if op == "lost" else 1
        layer = "loss" if row["iopcounter"] == "Null" else "posix"
        kind = "pipe" if name.startswith("pipe:") else "file"
        row = {"op": op, "path": name, "size": row["rs"], "layer": layer, "kind": kind, "count": count}
    if form == "perfetto":
        row["kind"] = "file" if "path" in row else "pipe"
    if "direction" not in row:
        row["direction"] = next((way for way in ("read", "write") if way in row["op"]), None)
    return row


def totals(rows):
    files = collections.defaultdict(lambda: dict.fromkeys(["reads", "writes", "bytes_read", "bytes_written"], 0))
    losses = collections.Counter()
    for row in rows:
        if row["layer"] == "loss":
            losses[row["op"]] += int(row["count"])
        elif row["layer"] == "posix" and row["direction"] and row["kind"] == "file" and not row.get("errno"):
            requests, moved = ("reads", "bytes_read") if row["direction"] == "read" else ("writes", "bytes_written")
            files[row["path"]][requests] += 1
            files[row["path"]][moved] += int(row["size"])
    return {"files": files, "lost_events": losses["lost"], "incomplete_processes": losses["incomplete"]}


def report_table(file):
    import pyarrow.parquet

    table = pyarrow.parquet.read_table(file)
    table.validate(full=True)
    return {"types": {field.name: str(field.type) for field in table.schema}, "rows": table.to_pylist()}


def main(wanted, form, file):
    if wanted == "table":
        json.dump(report_table(file), sys.stdout)
        return
    rows = {"csv": read_csv, "piom": read_piom, "parquet": read_parquet, "perfetto": read_perfetto}[form](file)
    json.dump(list(rows) if wanted == "rows" else totals(as_table_row(form, row) for row in rows), sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
