PRAGMA user_version = 1;

CREATE TABLE results (
  id INTEGER PRIMARY KEY,
  path TEXT NOT NULL,
  host TEXT,
  job TEXT,
  rank INTEGER,
  target TEXT,                        -- the command line, the PIDs or system-wide
  activity TEXT,                      -- as XML
  kernel TEXT,
  architecture TEXT,
  processor TEXT,
  ebs_version TEXT,
  start_unix_ns INTEGER NOT NULL,
  utc_offset_s INTEGER NOT NULL,
  start_ns INTEGER NOT NULL,          -- every other _ns time counts from the earliest start
  first_cpu INTEGER NOT NULL,         -- added to its CPU numbers in Nsight Systems' tables
  complete INTEGER NOT NULL,
  stop_reason TEXT NOT NULL,
  samples INTEGER NOT NULL,           -- these four are for the whole run, whatever the filters
  complete_stacks INTEGER NOT NULL,
  lost INTEGER NOT NULL,
  stolen_ns INTEGER NOT NULL
);
CREATE TABLE notices (
  result_id INTEGER NOT NULL REFERENCES results,
  text TEXT NOT NULL
);
CREATE TABLE cpus (                   -- the CPU mask
  result_id INTEGER NOT NULL REFERENCES results,
  cpu INTEGER NOT NULL
);
CREATE TABLE windows (                -- when sampling was on
  result_id INTEGER NOT NULL REFERENCES results,
  start_ns INTEGER NOT NULL,
  end_ns INTEGER NOT NULL
);
CREATE TABLE gaps (                   -- when records were lost
  result_id INTEGER NOT NULL REFERENCES results,
  kind TEXT NOT NULL,                 -- samples, switches or mappings
  cpu INTEGER NOT NULL,
  start_ns INTEGER NOT NULL,
  end_ns INTEGER NOT NULL,
  records INTEGER NOT NULL
);

CREATE TABLE events (
  id INTEGER PRIMARY KEY,
  result_id INTEGER NOT NULL REFERENCES results,
  name TEXT NOT NULL,
  requested TEXT,
  encoding TEXT,
  unit TEXT NOT NULL,                 -- of its weights: ns or count
  calibrated INTEGER NOT NULL,
  user INTEGER NOT NULL,              -- user code was sampled
  kernel INTEGER NOT NULL,
  precise INTEGER NOT NULL,
  sample_after INTEGER NOT NULL,      -- from here on, for the whole run, whatever the filters
  samples INTEGER NOT NULL,
  estimated INTEGER NOT NULL,
  counted INTEGER NOT NULL,
  lost INTEGER NOT NULL,
  throttled_ns INTEGER NOT NULL,
  running_fraction REAL
);
CREATE TABLE ratios (
  name TEXT NOT NULL,
  of_event_id INTEGER NOT NULL REFERENCES events,
  per_event_id INTEGER NOT NULL REFERENCES events
);
CREATE TABLE periods (
  event_id INTEGER NOT NULL REFERENCES events,
  time_ns INTEGER NOT NULL,
  sample_after INTEGER                -- NULL in frequency mode
);

CREATE TABLE threads (                -- one row for each lifetime
  id INTEGER PRIMARY KEY,
  result_id INTEGER NOT NULL REFERENCES results,
  thread TEXT NOT NULL,               -- as in `ebs threads`: 701.2
  pid INTEGER NOT NULL,
  tid INTEGER NOT NULL,
  name TEXT NOT NULL,
  process_id INTEGER REFERENCES threads,
  parent_id INTEGER REFERENCES threads,
  nice INTEGER NOT NULL,
  selected INTEGER NOT NULL,          -- 0 if it is here only for other rows to point at
  start_ns INTEGER,                   -- NULL if it was there before
  end_ns INTEGER,                     -- NULL if it outlived the recording
  unrecorded_cpu_ns INTEGER NOT NULL,
  global_tid INTEGER NOT NULL,
  cgroup TEXT                         -- the last that it was seen in
);

CREATE TABLE modules (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  path TEXT NOT NULL,
  build_id TEXT,
  kind TEXT NOT NULL                  -- elf, vdso, kernel, jit or unknown
);
CREATE TABLE frames (                 -- one row for each function at an address
  id INTEGER PRIMARY KEY,
  function TEXT NOT NULL,
  module_id INTEGER NOT NULL REFERENCES modules,
  address INTEGER NOT NULL,           -- in the module's own tables; kernel addresses are negative
  file TEXT,
  line INTEGER,
  inlined INTEGER NOT NULL,
  named INTEGER NOT NULL
);
CREATE TABLE stacks (
  id INTEGER PRIMARY KEY,
  kind TEXT NOT NULL,                 -- whole, truncated or leaf-only
  leaf_id INTEGER REFERENCES frames
);
CREATE TABLE stack_frames (
  stack_id INTEGER NOT NULL REFERENCES stacks,
  depth INTEGER NOT NULL,             -- 0 is the leaf
  frame_id INTEGER NOT NULL REFERENCES frames,
  PRIMARY KEY (stack_id, depth)
) WITHOUT ROWID;

CREATE TABLE samples (
  id INTEGER PRIMARY KEY,
  time_ns INTEGER NOT NULL,
  event_id INTEGER NOT NULL REFERENCES events,
  thread_id INTEGER NOT NULL REFERENCES threads,
  cpu INTEGER NOT NULL,
  weight INTEGER NOT NULL,            -- the events that it stands for
  stack_id INTEGER NOT NULL REFERENCES stacks
);
CREATE TABLE spans (                  -- what a thread did between two context switches
  thread_id INTEGER NOT NULL REFERENCES threads,
  start_ns INTEGER NOT NULL,
  end_ns INTEGER NOT NULL,
  state TEXT NOT NULL,                -- running, outside, waiting, preempted or unknown
  cpu INTEGER,                        -- where it ran, or the CPU that it left
  reason TEXT,                        -- why it left: preemption, synchronization or exit
  next TEXT,                          -- who ran next: thread or idle
  next_id INTEGER REFERENCES threads,
  stack_id INTEGER REFERENCES stacks, -- where it left
  woken_ns INTEGER,
  woken_by TEXT,                      -- thread or interrupt
  waker_id INTEGER REFERENCES threads,
  resumed_cpu INTEGER
);
CREATE TABLE regions (                -- one row for each time that a region ran
  id INTEGER PRIMARY KEY,
  result_id INTEGER NOT NULL REFERENCES results,
  name TEXT NOT NULL,
  thread_id INTEGER REFERENCES threads, -- NULL for a phase of the whole run
  parent_id INTEGER REFERENCES regions, -- the one of its thread that it is in
  depth INTEGER NOT NULL,
  start_ns INTEGER NOT NULL,
  end_ns INTEGER NOT NULL,
  flaw TEXT                           -- cut, never ended or ended twice
);

CREATE VIEW sample_details AS
SELECT samples.id, time_ns, events.name AS event, weight, host, rank, cpu, pid, tid,
       threads.name AS name, function, modules.name AS module, file, line, stack_id
FROM samples
JOIN events ON events.id = event_id
JOIN results ON results.id = events.result_id
JOIN threads ON threads.id = thread_id
JOIN stacks ON stacks.id = stack_id
LEFT JOIN frames ON frames.id = leaf_id
LEFT JOIN modules ON modules.id = module_id;

-- Nsight Systems' tables.
CREATE TABLE StringIds (
  id INTEGER NOT NULL PRIMARY KEY,
  value TEXT NOT NULL
);
CREATE TABLE ThreadNames (
  nameId INTEGER NOT NULL REFERENCES StringIds,
  priority INTEGER,
  globalTid INTEGER
);
CREATE TABLE SCHED_EVENTS (
  start INTEGER NOT NULL,
  cpu INTEGER NOT NULL,
  isSchedIn INTEGER NOT NULL,
  globalTid INTEGER
);
CREATE TABLE COMPOSITE_EVENTS (
  id INTEGER NOT NULL PRIMARY KEY,    -- as in samples
  start INTEGER NOT NULL,
  cpu INTEGER,
  threadState INTEGER,
  globalTid INTEGER,
  cpuCycles INTEGER NOT NULL
);
CREATE TABLE SAMPLING_CALLCHAINS (
  id INTEGER NOT NULL REFERENCES COMPOSITE_EVENTS,
  symbol INTEGER REFERENCES StringIds,
  module INTEGER REFERENCES StringIds,
  kernelMode INTEGER,
  unresolved INTEGER,
  originalIP INTEGER,
  stackDepth INTEGER NOT NULL,
  PRIMARY KEY (id, stackDepth)
) WITHOUT ROWID;
