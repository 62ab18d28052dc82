<!-- Intel Skylake, Cascade Lake, Kaby Lake, Coffee Lake and Comet Lake. A thread that shares its
     core has half of the slots, for as long as the other thread runs. -->
<events version="1">
  <cpu id="GenuineIntel-6-(4E|5E|55|8E|9E|A5|A6)" width="4"/>

  <group name="topdown">
    <event name="cycles"/>
    <event name="instructions"/>
    <event name="CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE" code="event=0x3c,umask=0x02"/>
    <event name="CPU_CLK_UNHALTED.REF_XCLK" code="event=0x3c,umask=0x01"/>
    <event name="IDQ_UOPS_NOT_DELIVERED.CORE" code="event=0x9c,umask=0x01"/>
    <event name="UOPS_ISSUED.ANY" code="event=0x0e,umask=0x01"/>
    <event name="UOPS_RETIRED.RETIRE_SLOTS" code="event=0xc2,umask=0x02"/>
    <event name="INT_MISC.RECOVERY_CYCLES" code="event=0x0d,umask=0x01"/>
    <event name="IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE" code="event=0x9c,umask=0x01,cmask=4"/>
    <event name="UOPS_RETIRED.MACRO_FUSED" code="event=0xc2,umask=0x04"/>
    <event name="branch-misses"/>
    <event name="MACHINE_CLEARS.COUNT" code="event=0xc3,umask=0x01,cmask=1,edge=1"/>
    <event name="CYCLE_ACTIVITY.STALLS_MEM_ANY" code="event=0xa3,umask=0x14,cmask=20"/>
    <event name="CYCLE_ACTIVITY.STALLS_TOTAL" code="event=0xa3,umask=0x04,cmask=4"/>
    <event name="EXE_ACTIVITY.1_PORTS_UTIL" code="event=0xa6,umask=0x02"/>
    <event name="EXE_ACTIVITY.2_PORTS_UTIL" code="event=0xa6,umask=0x04"/>
    <event name="EXE_ACTIVITY.BOUND_ON_STORES" code="event=0xa6,umask=0x40"/>
    <metric name="issue_slots" hidden="true"
            formula="width * {cycles} * if(smt, (1 + {CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE} /
                     {CPU_CLK_UNHALTED.REF_XCLK}) / 2, 1)"/>
    <metric name="frontend_bound" unit="%"
            formula="100 * {IDQ_UOPS_NOT_DELIVERED.CORE} / issue_slots"/>
    <metric name="fetch_latency" parent="frontend_bound" unit="%"
            formula="100 * width * {IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE} /
                     issue_slots"/>
    <metric name="fetch_bandwidth" parent="frontend_bound" unit="%"
            formula="max(0, frontend_bound - fetch_latency)"/>
    <metric name="bad_speculation" unit="%"
            formula="max(0, 100 * ({UOPS_ISSUED.ANY} - {UOPS_RETIRED.RETIRE_SLOTS} + width *
                     {INT_MISC.RECOVERY_CYCLES}) / issue_slots)"/>
    <metric name="branch_mispredicts" parent="bad_speculation" unit="%"
            formula="bad_speculation * {branch-misses} / ({branch-misses} +
                     {MACHINE_CLEARS.COUNT})"/>
    <metric name="machine_clears" parent="bad_speculation" unit="%"
            formula="max(0, bad_speculation - branch_mispredicts)"/>
    <metric name="backend_bound" unit="%"
            formula="max(0, 100 - frontend_bound - bad_speculation - retiring)"/>
    <metric name="memory_bound" parent="backend_bound" unit="%"
            formula="backend_bound * ({CYCLE_ACTIVITY.STALLS_MEM_ANY} +
                     {EXE_ACTIVITY.BOUND_ON_STORES}) / ({CYCLE_ACTIVITY.STALLS_TOTAL} +
                     {EXE_ACTIVITY.1_PORTS_UTIL} + retiring / 100 * {EXE_ACTIVITY.2_PORTS_UTIL} +
                     {EXE_ACTIVITY.BOUND_ON_STORES})"/>
    <metric name="core_bound" parent="backend_bound" unit="%"
            formula="max(0, backend_bound - memory_bound)"/>
    <metric name="retiring" unit="%" formula="100 * {UOPS_RETIRED.RETIRE_SLOTS} / issue_slots"/>
    <metric name="heavy_operations" parent="retiring" unit="%"
            formula="max(0, retiring + 100 * ({UOPS_RETIRED.MACRO_FUSED} - {instructions}) /
                     issue_slots)"/>
    <metric name="light_operations" parent="retiring" unit="%"
            formula="max(0, retiring - heavy_operations)"/>
  </group>

  <group name="stalls">
    <event name="cycles"/>
    <event name="stalled-cycles-frontend" code="event=0x9c,umask=0x01,cmask=4"/>
    <event name="stalled-cycles-backend" code="event=0xa3,umask=0x04,cmask=4"/>
    <ratio name="frontend_stall_rate" of="stalled-cycles-frontend" per="cycles"/>
    <ratio name="backend_stall_rate" of="stalled-cycles-backend" per="cycles"/>
  </group>
</events>
