"""Writes synthetic Ascend captures in their raw forms: traces, kernel lists and databases.

No public capture has RDMA tasks, SIO or UB links, or several steps, so these follow the vendor's
source. Times are whole microseconds after EPOCH_US.
"""

import csv
import json
import random
import sqlite3
from dataclasses import dataclass, field

EPOCH_US = 1_760_000_000_000_003
NONE = 4294967295
NO_NOTIFY = 2**64 - 1
HOST_PID = 70001


def group_hash(group):
    high = low = 0
    for byte in group.encode():
        high, low = (high * 29 + byte) % 2**32, (low * 131 + byte) % 2**32
    return str(high << 32 | low)


@dataclass
class Task:
    name: str
    start: int
    duration: int
    peer: int = NONE
    size: int = 0
    link: str = "INVALID_TYPE"
    transport: str = "SDMA"
    rdma: str = "INVALID_TYPE"
    notify: int = NO_NOTIFY
    plane: int = 0
    master: bool = False
    stream: int = 4


def wait(start, duration, peer, **more):
    return Task("Notify_Wait", start, duration, peer, transport="LOCAL", notify=77, **more)


def copy(start, duration, peer, size, link="HCCS", **more):
    return Task("Memcpy", start, duration, peer, size, link, **more)


def payload(start, peer, size, **more):
    return Task("RDMASend", start, 1, peer, size, "ROCE", "RDMA", "RDMA_SEND_PAYLOAD", **more)


def signal(start, peer, **more):
    return Task("RDMASend", start, 1, peer, 4, "ROCE", "RDMA", "RDMA_SEND_NOTIFY", 78, **more)


@dataclass
class Op:
    type: str
    index: int
    start: int
    duration: int
    tasks: list = field(default_factory=list)
    group: str = "group_name_0"
    local_rank: int = 0
    size: int = 4
    count: int = 1000
    dtype: str = "FP32"
    relay: bool = False
    retry: bool = False
    launched: int | None = None

    @property
    def name(self):
        return f"hcom_{self.type}__{group_hash(self.group)[-3:]}_{self.index}_1"


@dataclass
class Kernel:
    start: int
    duration: int
    name: str = "aclnnMatmul_MatMulV2"
    type: str = "AI_CORE"
    computes: bool = True
    launched: int | None = None
    stream: int = 2


def chore(start, duration, **more):
    return Kernel(start, duration, "MEMCPY_ASYNC", "SDMA_SQE", computes=False, **more)


@dataclass
class Capture:
    """One device. `steps` maps a number to the host's start and end."""

    ops: list = field(default_factory=list)
    kernels: list = field(default_factory=list)
    steps: dict = field(default_factory=dict)
    device: int = 0

    def pid(self, layer):
        return HOST_PID << 10 | layer << 5 | self.device

    def work(self):
        """Kernels and operators, each with its connection id."""
        return enumerate(self.kernels + self.ops, 1000 * self.device + 1)


def union(spans):
    merged = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return merged


def spans_of(work):
    return [(each.start, each.start + each.duration) for each in work]


def ts(time):
    return f"{EPOCH_US + time}.000"


def span(name, pid, tid, start, duration, **more):
    return dict(name=name, pid=pid, tid=tid, ts=ts(start), dur=duration, **more, ph="X")


def metadata(kind, pid, tid=0, **args):
    return dict(name=kind, pid=pid, tid=tid, args=args, ph="M")


def process(capture, layer, name, old):
    label = "NPU" if old else f"NPU {capture.device}"
    pid = capture.pid(layer)
    return [metadata("process_name", pid, name=name), metadata("process_labels", pid, labels=label)]


def hardware_layer(capture, old):
    events = process(capture, 13, "Ascend Hardware", old)
    for kernel in sorted(capture.kernels, key=lambda kernel: kernel.start):
        args = {"Model Id": NONE, "Task Type": kernel.type, "Task Id": 1}
        place = capture.pid(13), kernel.stream
        events.append(span(kernel.name, *place, kernel.start, kernel.duration, args=args))
    return events


def task_args(op, task):
    return {
        "notify_id": str(task.notify),
        "duration estimated(us)": 1.5,
        "stream id": task.stream,
        "task id": 807,
        "context id": 3,
        "task type": task.name,
        "src rank": op.local_rank,
        "dst rank": task.peer,
        "transport type": task.transport,
        "size(Byte)": task.size,
        "data type": op.dtype if task.size else "INVALID_TYPE",
        "link type": task.link,
        "bandwidth(GB/s)": 0.0,
        "model id": NONE,
    }


def op_args(op, connection, old):
    args = {"connection_id": connection, "model id": 7, "data_type": op.dtype}
    args |= {"alg_type": "MESH-RING", "count": op.count}
    said = {True: "yes", False: "no"}
    newer = {"rank_size": op.size, "relay": said[op.relay], "retry": said[op.retry]}
    return args if old else args | newer


def group_threads(capture):
    groups = dict.fromkeys(op.group for op in capture.ops)
    return {group: 16 * number for number, group in enumerate(groups)}


def communication_layer(capture, old):
    if not capture.ops:
        return []
    pid, threads = capture.pid(15), group_threads(capture)
    events = process(capture, 15, "HCCL" if old else "Communication", old)
    for number, (group, tid) in enumerate(threads.items()):
        name = f"Group {number if old else group} Communication"
        events.append(metadata("thread_name", pid, tid, name=name))
        for plane in {t.plane for op in capture.ops if op.group == group for t in op.tasks}:
            events.append(metadata("thread_name", pid, tid + 1 + plane, name=f"Plane {plane}"))
    for op in capture.ops:
        for t in op.tasks:
            tid = threads[op.group] + 1 + t.plane
            events.append(span(t.name, pid, tid, t.start, t.duration, args=task_args(op, t)))
    for connection, op in capture.work():
        if isinstance(op, Op):
            args = op_args(op, connection, old)
            events.append(span(op.name, pid, threads[op.group], op.start, op.duration, args=args))
    return events


def overlap_layer(capture, old):
    """Older versions count free time between kernels and operators alone."""
    computing = union(spans_of(k for k in capture.kernels if k.computes))
    communication = union(spans_of(capture.ops))
    busy = union(computing + communication)
    every = busy if old else union(spans_of(capture.kernels + capture.ops))
    edges = [every[0][0], *(time for pair in busy for time in pair), every[-1][1]]
    free = [pair for pair in zip(edges[::2], edges[1::2], strict=True) if pair[0] < pair[1]]
    rows = {"Computing": computing, "Communication": communication, "Free": free}
    return process(capture, 23, "Overlap Analysis", old) + [
        span(name, capture.pid(23), tid, start, end - start)
        for tid, (name, spans) in enumerate(rows.items())
        for start, end in spans
    ]


def host_layer(capture):
    return [metadata("process_name", HOST_PID, name="Python")] + [
        span(f"ProfilerStep#{step}", HOST_PID, HOST_PID, start, end - start, cat="cpu_op")
        for step, (start, end) in capture.steps.items()
    ]


def flows(capture, category):
    events = []
    for connection, work in capture.work():
        if work.launched is not None:
            pid = capture.pid(15 if isinstance(work, Op) else 13)
            flow = dict(bp="e", name="launch", id=connection, cat=category, tid=0)
            events.append(dict(ph="s", pid=HOST_PID, ts=ts(work.launched), **flow))
            events.append(dict(ph="f", pid=pid, ts=ts(work.start), **flow))
    return events


def trace_events(capture, order="layers", old=False, analysed=True):
    """`order` is "layers" as msprof writes now, "time" as it did, or "shuffled"."""
    device = flows(capture, "HostToDevice") + hardware_layer(capture, old)
    device += communication_layer(capture, old)
    device += overlap_layer(capture, old) if analysed else []
    if order == "time":
        device.sort(key=lambda event: event.get("ts", ""))
    events = host_layer(capture) + device + flows(capture, "async_npu")
    if order == "shuffled":
        random.Random(1).shuffle(events)
        events.sort(key=lambda event: event["ph"] == "M")
    return events


def output_folder(root, rank):
    """Makes the folder of a torch_npu capture."""
    folder = root / f"rank{rank}_ascend_pt" / "ASCEND_PROFILER_OUTPUT"
    folder.mkdir(parents=True, exist_ok=True)
    (folder.parent / f"profiler_info_{rank}.json").write_text(json.dumps({"rank_id": rank}))
    return folder


def write_trace(root, events, rank=0):
    path = output_folder(root, rank) / "trace_view.json"
    path.write_text(json.dumps(events))
    return path


def write_slices(root, slices):
    folder = root / "PROF_000001_20251009090000000_ABCDEF" / "mindstudio_profiler_output"
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"msprof_slice_{n}_20251009090100.json" for n in range(len(slices))]
    for path, events in zip(paths, slices, strict=True):
        path.write_text(json.dumps(events))
    return paths


def write_kernels(root, capture, step_of=lambda work: "", rank=0):
    path = output_folder(root, rank) / "kernel_details.csv"
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["Step Id", "Name", "Accelerator Core", "Start Time(us)", "Duration(us)"])
        for work in sorted(capture.kernels + capture.ops, key=lambda work: work.start):
            unit = "COMMUNICATION" if isinstance(work, Op) else work.type
            if not unit.endswith("_SQE"):
                row = [step_of(work), work.name, unit, ts(work.start) + "\t", work.duration]
                table.writerow(row)
    return path


class Database:
    """Ids are given out as they are needed, so they differ from any real file's."""

    def __init__(self):
        self.tables = {}
        self.ids = {}

    def add(self, table, **row):
        self.tables.setdefault(table, []).append(row)
        return len(self.tables[table])

    def id(self, text, table="STRING_IDS"):
        if (table, text) not in self.ids:
            self.ids[table, text] = len(self.ids)
            column = "value" if table == "STRING_IDS" else "name"
            self.add(table, id=self.ids[table, text], **{column: text})
        return self.ids[table, text]

    def run(self, capture, work, connection):
        task = len(self.tables.get("TASK", []))
        ids = dict(connectionId=connection, globalTaskId=task, taskType=self.id("any"))
        place = dict(deviceId=capture.device, contextId=3, streamId=work.stream, taskId=807)
        self.add("TASK", **times(work.start, work.duration), **ids, **place, modelId=NONE)
        return task

    def task(self, op, task, number, op_id, old):
        self.add(
            "COMMUNICATION_TASK_INFO",
            globalTaskId=number,
            taskType=self.id(task.name),
            planeId=task.plane,
            groupName=self.id(op.group),
            notifyId=min(task.notify, 2**63 - 1),
            rdmaType=self.id(task.rdma, "ENUM_HCCL_RDMA_TYPE"),
            srcRank=op.local_rank,
            dstRank=task.peer,
            transportType=self.id(task.transport, "ENUM_HCCL_TRANSPORT_TYPE"),
            size=task.size,
            dataType=self.id(op.dtype if task.size else "INVALID_TYPE", "ENUM_HCCL_DATA_TYPE"),
            linkType=self.id(task.link, "ENUM_HCCL_LINK_TYPE"),
            opId=op_id,
            **({} if old else {"isMaster": task.master}),
        )

    def op(self, capture, op, connection, old):
        self.add(
            "COMMUNICATION_OP",
            opName=self.id(op.name),
            **times(op.start, op.duration),
            connectionId=connection,
            groupName=self.id(op.group),
            opId=connection,
            relay=op.relay,
            retry=op.retry,
            dataType=self.id(op.dtype, "ENUM_HCCL_DATA_TYPE"),
            algType=self.id("MESH-RING"),
            count=op.count,
            **({} if old else {"deviceId": capture.device, "rankSize": op.size}),
        )
        for task in op.tasks:
            self.task(op, task, self.run(capture, task, connection), connection, old)

    def capture(self, capture, old):
        for step, (start, end) in capture.steps.items():
            self.add("STEP_TIME", id=step, **times(start, end - start))
        for connection, work in capture.work():
            if work.launched is not None:
                self.add("CANN_API", **times(work.launched, 0), type=10000, connectionId=connection)
            if isinstance(work, Op):
                self.op(capture, work, connection, old)
                continue
            number = self.run(capture, work, connection)
            if not work.type.endswith("_SQE"):
                self.add("COMPUTE_TASK_INFO", name=self.id(work.name), globalTaskId=number)

    def save(self, path):
        """Dictionaries come first, so that a cut takes rows and leaves their words."""
        connection = sqlite3.connect(path)
        connection.execute("PRAGMA synchronous = OFF")
        tables = sorted(self.tables.items(), key=lambda item: "id" not in item[1][0])
        for table, rows in tables:
            connection.execute(f"CREATE TABLE {table} ({', '.join(rows[0])})")
        for table, rows in tables:
            insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})"
            connection.executemany(insert, [list(row.values()) for row in rows])
        connection.commit()
        connection.close()
        return path


def times(start, duration):
    return {"startNs": (EPOCH_US + start) * 1000, "endNs": (EPOCH_US + start + duration) * 1000}


def write_database(root, capture, rank=0, old=False):
    database = Database()
    database.capture(capture, old)
    database.add("RANK_DEVICE_MAP", rankId=rank, deviceId=capture.device)
    database.add("HOST_INFO", hostUid="1", hostName="node-a")
    database.add("PYTORCH_API", name=0)
    return database.save(output_folder(root, rank) / f"ascend_pytorch_profiler_{rank}.db")
