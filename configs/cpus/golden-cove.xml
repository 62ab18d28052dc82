<!-- Intel Sapphire, Emerald and Granite Rapids, and the performance cores of Alder, Raptor and
     Meteor Lake. The fractions that the CPU keeps itself take no counter, but cannot be sampled, so
     top-down has a second group for counting. -->
<events version="1">
  <cpu id="GenuineIntel-6-(8F|CF|AD|AE)" width="6"/>
  <cpu id="GenuineIntel-6-(97|9A|B7|BA|BF|D7|AA|AC|B5)" pmu="cpu|cpu_core" width="6"/>

  <group name="topdown">
    <event name="TOPDOWN.SLOTS_P" code="event=0xa4,umask=0x01"/>
    <event name="TOPDOWN.BACKEND_BOUND_SLOTS" code="event=0xa4,umask=0x02"/>
    <event name="UOPS_RETIRED.SLOTS" code="event=0xc2,umask=0x02"/>
    <event name="IDQ_UOPS_NOT_DELIVERED.CORE" code="event=0x9c,umask=0x01"/>
    <event name="INT_MISC.UOP_DROPPING" code="event=0xad,umask=0x10"/>
    <event name="IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE" code="event=0x9c,umask=0x01,cmask=6"/>
    <event name="TOPDOWN.BR_MISPREDICT_SLOTS" code="event=0xa4,umask=0x08"/>
    <event name="TOPDOWN.MEMORY_BOUND_SLOTS" code="event=0xa4,umask=0x10"/>
    <event name="UOPS_RETIRED.HEAVY" code="event=0xc2,umask=0x01"/>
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
            formula="100 * {TOPDOWN.BR_MISPREDICT_SLOTS} / {TOPDOWN.SLOTS_P}"/>
    <metric name="machine_clears" parent="bad_speculation" unit="%"
            formula="max(0, bad_speculation - branch_mispredicts)"/>
    <metric name="backend_bound" unit="%"
            formula="100 * {TOPDOWN.BACKEND_BOUND_SLOTS} / {TOPDOWN.SLOTS_P}"/>
    <metric name="memory_bound" parent="backend_bound" unit="%"
            formula="100 * {TOPDOWN.MEMORY_BOUND_SLOTS} / {TOPDOWN.SLOTS_P}"/>
    <metric name="core_bound" parent="backend_bound" unit="%"
            formula="max(0, backend_bound - memory_bound)"/>
    <metric name="retiring" unit="%" formula="100 * {UOPS_RETIRED.SLOTS} / {TOPDOWN.SLOTS_P}"/>
    <metric name="heavy_operations" parent="retiring" unit="%"
            formula="100 * {UOPS_RETIRED.HEAVY} / {TOPDOWN.SLOTS_P}"/>
    <metric name="light_operations" parent="retiring" unit="%"
            formula="max(0, retiring - heavy_operations)"/>
  </group>

  <group name="topdown" counting-with="topdown-mem-bound">
    <event name="slots"/>
    <event name="topdown-retiring"/>
    <event name="topdown-bad-spec"/>
    <event name="topdown-fe-bound"/>
    <event name="topdown-be-bound"/>
    <event name="topdown-heavy-ops"/>
    <event name="topdown-br-mispredict"/>
    <event name="topdown-fetch-lat"/>
    <event name="topdown-mem-bound"/>
    <event name="INT_MISC.UOP_DROPPING" code="event=0xad,umask=0x10"/>
    <metric name="fractions" hidden="true"
            formula="{topdown-retiring} + {topdown-bad-spec} + {topdown-fe-bound} +
                     {topdown-be-bound}"/>
    <metric name="frontend_bound" unit="%"
            formula="max(0, 100 * ({topdown-fe-bound} / fractions - {INT_MISC.UOP_DROPPING} /
                     {slots}))"/>
    <metric name="fetch_latency" parent="frontend_bound" unit="%"
            formula="max(0, 100 * ({topdown-fetch-lat} / fractions - {INT_MISC.UOP_DROPPING} /
                     {slots}))"/>
    <metric name="fetch_bandwidth" parent="frontend_bound" unit="%"
            formula="max(0, frontend_bound - fetch_latency)"/>
    <metric name="bad_speculation" unit="%"
            formula="max(0, 100 - frontend_bound - backend_bound - retiring)"/>
    <metric name="branch_mispredicts" parent="bad_speculation" unit="%"
            formula="100 * {topdown-br-mispredict} / fractions"/>
    <metric name="machine_clears" parent="bad_speculation" unit="%"
            formula="max(0, bad_speculation - branch_mispredicts)"/>
    <metric name="backend_bound" unit="%" formula="100 * {topdown-be-bound} / fractions"/>
    <metric name="memory_bound" parent="backend_bound" unit="%"
            formula="100 * {topdown-mem-bound} / fractions"/>
    <metric name="core_bound" parent="backend_bound" unit="%"
            formula="max(0, backend_bound - memory_bound)"/>
    <metric name="retiring" unit="%" formula="100 * {topdown-retiring} / fractions"/>
    <metric name="heavy_operations" parent="retiring" unit="%"
            formula="100 * {topdown-heavy-ops} / fractions"/>
    <metric name="light_operations" parent="retiring" unit="%"
            formula="max(0, retiring - heavy_operations)"/>
  </group>

  <group name="stalls">
    <event name="cycles"/>
    <event name="stalled-cycles-frontend" code="event=0x9c,umask=0x01,cmask=6"/>
    <event name="stalled-cycles-backend" code="event=0xa3,umask=0x04,cmask=4"/>
    <ratio name="frontend_stall_rate" of="stalled-cycles-frontend" per="cycles"/>
    <ratio name="backend_stall_rate" of="stalled-cycles-backend" per="cycles"/>
  </group>
</events>
