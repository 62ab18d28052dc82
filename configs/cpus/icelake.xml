<!-- Intel Ice Lake, Tiger Lake and Rocket Lake. The fractions that the CPU keeps itself take no
     counter, but cannot be sampled, so top-down has a second group for counting. -->
<events version="1">
  <cpu id="GenuineIntel-6-(6A|6C|7D|7E|8C|8D|A7)" width="5"/>

  <group name="topdown">
    <event name="TOPDOWN.SLOTS_P" code="event=0xa4,umask=0x01"/>
    <event name="TOPDOWN.BACKEND_BOUND_SLOTS" code="event=0xa4,umask=0x02"/>
    <event name="UOPS_RETIRED.SLOTS" code="event=0xc2,umask=0x02"/>
    <event name="IDQ_UOPS_NOT_DELIVERED.CORE" code="event=0x9c,umask=0x01"/>
    <event name="INT_MISC.UOP_DROPPING" code="event=0x0d,umask=0x10"/>
    <event name="INT_MISC.CLEARS_COUNT" code="event=0x0d,umask=0x01,cmask=1,edge=1"/>
    <event name="IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE" code="event=0x9c,umask=0x01,cmask=5"/>
    <event name="branch-misses"/>
    <event name="MACHINE_CLEARS.COUNT" code="event=0xc3,umask=0x01,cmask=1,edge=1"/>
    <event name="CYCLE_ACTIVITY.STALLS_MEM_ANY" code="event=0xa3,umask=0x14,cmask=20"/>
    <event name="CYCLE_ACTIVITY.STALLS_TOTAL" code="event=0xa3,umask=0x04,cmask=4"/>
    <event name="EXE_ACTIVITY.1_PORTS_UTIL" code="event=0xa6,umask=0x02"/>
    <event name="EXE_ACTIVITY.2_PORTS_UTIL" code="event=0xa6,umask=0x04"/>
    <event name="EXE_ACTIVITY.BOUND_ON_STORES" code="event=0xa6,umask=0x40,cmask=2"/>
    <event name="UOPS_ISSUED.ANY" code="event=0x0e,umask=0x01"/>
    <event name="IDQ.MS_UOPS" code="event=0x79,umask=0x30"/>
    <event name="IDQ.MITE_UOPS" code="event=0x79,umask=0x04"/>
    <event name="UOPS_DECODED.DEC0" code="event=0x56,umask=0x01"/>
    <event name="UOPS_DECODED.DEC0_CYCLES" code="event=0x56,umask=0x01,cmask=1"/>
    <metric name="frontend_bound" unit="%"
            formula="max(0, 100 * ({IDQ_UOPS_NOT_DELIVERED.CORE} - {INT_MISC.UOP_DROPPING}) /
                     {TOPDOWN.SLOTS_P})"/>
    <metric name="fetch_latency" parent="frontend_bound" unit="%"
            formula="max(0, 100 * (width * {IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE} -
                     {INT_MISC.UOP_DROPPING}) / {TOPDOWN.SLOTS_P})"/>
    <metric name="fetch_bandwidth" parent="frontend_bound" unit="%"
            formula="max(0, frontend_bound - fetch_latency)"/>
    <metric name="bad_speculation" unit="%"
            formula="max(0, 100 - frontend_bound - backend_bound - retiring)"/>
    <metric name="branch_mispredicts" parent="bad_speculation" unit="%"
            formula="bad_speculation * {branch-misses} / ({branch-misses} +
                     {MACHINE_CLEARS.COUNT})"/>
    <metric name="machine_clears" parent="bad_speculation" unit="%"
            formula="max(0, bad_speculation - branch_mispredicts)"/>
    <metric name="backend_bound" unit="%"
            formula="100 * ({TOPDOWN.BACKEND_BOUND_SLOTS} + width * {INT_MISC.CLEARS_COUNT}) /
                     {TOPDOWN.SLOTS_P}"/>
    <metric name="memory_bound" parent="backend_bound" unit="%"
            formula="backend_bound * ({CYCLE_ACTIVITY.STALLS_MEM_ANY} +
                     {EXE_ACTIVITY.BOUND_ON_STORES}) / ({CYCLE_ACTIVITY.STALLS_TOTAL} +
                     {EXE_ACTIVITY.1_PORTS_UTIL} + retiring / 100 * {EXE_ACTIVITY.2_PORTS_UTIL} +
                     {EXE_ACTIVITY.BOUND_ON_STORES})"/>
    <metric name="core_bound" parent="backend_bound" unit="%"
            formula="max(0, backend_bound - memory_bound)"/>
    <metric name="retiring" unit="%" formula="100 * {UOPS_RETIRED.SLOTS} / {TOPDOWN.SLOTS_P}"/>
    <metric name="heavy_operations" parent="retiring" unit="%"
            formula="max(0, retiring * ({IDQ.MS_UOPS} / {UOPS_ISSUED.ANY} + ({UOPS_DECODED.DEC0} -
                     {UOPS_DECODED.DEC0_CYCLES}) / {IDQ.MITE_UOPS}))"/>
    <metric name="light_operations" parent="retiring" unit="%"
            formula="max(0, retiring - heavy_operations)"/>
  </group>

  <group name="topdown" counting-with="topdown-retiring">
    <event name="slots"/>
    <event name="topdown-retiring"/>
    <event name="topdown-bad-spec"/>
    <event name="topdown-fe-bound"/>
    <event name="topdown-be-bound"/>
    <event name="INT_MISC.UOP_DROPPING" code="event=0x0d,umask=0x10"/>
    <event name="INT_MISC.CLEARS_COUNT" code="event=0x0d,umask=0x01,cmask=1,edge=1"/>
    <event name="IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE" code="event=0x9c,umask=0x01,cmask=5"/>
    <event name="branch-misses"/>
    <event name="MACHINE_CLEARS.COUNT" code="event=0xc3,umask=0x01,cmask=1,edge=1"/>
    <event name="CYCLE_ACTIVITY.STALLS_MEM_ANY" code="event=0xa3,umask=0x14,cmask=20"/>
    <event name="CYCLE_ACTIVITY.STALLS_TOTAL" code="event=0xa3,umask=0x04,cmask=4"/>
    <event name="EXE_ACTIVITY.1_PORTS_UTIL" code="event=0xa6,umask=0x02"/>
    <event name="EXE_ACTIVITY.2_PORTS_UTIL" code="event=0xa6,umask=0x04"/>
    <event name="EXE_ACTIVITY.BOUND_ON_STORES" code="event=0xa6,umask=0x40,cmask=2"/>
    <event name="UOPS_ISSUED.ANY" code="event=0x0e,umask=0x01"/>
    <event name="IDQ.MS_UOPS" code="event=0x79,umask=0x30"/>
    <event name="IDQ.MITE_UOPS" code="event=0x79,umask=0x04"/>
    <event name="UOPS_DECODED.DEC0" code="event=0x56,umask=0x01"/>
    <event name="UOPS_DECODED.DEC0_CYCLES" code="event=0x56,umask=0x01,cmask=1"/>
    <metric name="fractions" hidden="true"
            formula="{topdown-retiring} + {topdown-bad-spec} + {topdown-fe-bound} +
                     {topdown-be-bound}"/>
    <metric name="frontend_bound" unit="%"
            formula="max(0, 100 * ({topdown-fe-bound} / fractions - {INT_MISC.UOP_DROPPING} /
                     {slots}))"/>
    <metric name="fetch_latency" parent="frontend_bound" unit="%"
            formula="max(0, 100 * (width * {IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE} -
                     {INT_MISC.UOP_DROPPING}) / {slots})"/>
    <metric name="fetch_bandwidth" parent="frontend_bound" unit="%"
            formula="max(0, frontend_bound - fetch_latency)"/>
    <metric name="bad_speculation" unit="%"
            formula="max(0, 100 - frontend_bound - backend_bound - retiring)"/>
    <metric name="branch_mispredicts" parent="bad_speculation" unit="%"
            formula="bad_speculation * {branch-misses} / ({branch-misses} +
                     {MACHINE_CLEARS.COUNT})"/>
    <metric name="machine_clears" parent="bad_speculation" unit="%"
            formula="max(0, bad_speculation - branch_mispredicts)"/>
    <metric name="backend_bound" unit="%"
            formula="100 * ({topdown-be-bound} / fractions + width * {INT_MISC.CLEARS_COUNT} /
                     {slots})"/>
    <metric name="memory_bound" parent="backend_bound" unit="%"
            formula="backend_bound * ({CYCLE_ACTIVITY.STALLS_MEM_ANY} +
                     {EXE_ACTIVITY.BOUND_ON_STORES}) / ({CYCLE_ACTIVITY.STALLS_TOTAL} +
                     {EXE_ACTIVITY.1_PORTS_UTIL} + retiring / 100 * {EXE_ACTIVITY.2_PORTS_UTIL} +
                     {EXE_ACTIVITY.BOUND_ON_STORES})"/>
    <metric name="core_bound" parent="backend_bound" unit="%"
            formula="max(0, backend_bound - memory_bound)"/>
    <metric name="retiring" unit="%" formula="100 * {topdown-retiring} / fractions"/>
    <metric name="heavy_operations" parent="retiring" unit="%"
            formula="max(0, retiring * ({IDQ.MS_UOPS} / {UOPS_ISSUED.ANY} + ({UOPS_DECODED.DEC0} -
                     {UOPS_DECODED.DEC0_CYCLES}) / {IDQ.MITE_UOPS}))"/>
    <metric name="light_operations" parent="retiring" unit="%"
            formula="max(0, retiring - heavy_operations)"/>
  </group>

  <group name="stalls">
    <event name="cycles"/>
    <event name="stalled-cycles-frontend" code="event=0x9c,umask=0x01,cmask=5"/>
    <event name="stalled-cycles-backend" code="event=0xa3,umask=0x04,cmask=4"/>
    <ratio name="frontend_stall_rate" of="stalled-cycles-frontend" per="cycles"/>
    <ratio name="backend_stall_rate" of="stalled-cycles-backend" per="cycles"/>
  </group>
</events>
