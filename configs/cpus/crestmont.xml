<!-- Intel Sierra Forest and Grand Ridge, and the efficiency cores of Meteor Lake. The kernel has no
     generic event for their misses in the first-level cache. -->
<events version="1">
  <cpu id="GenuineIntel-6-(AF|B6)" width="6"/>
  <cpu id="GenuineIntel-6-(AA|AC|B5)" pmu="cpu_atom" width="6"/>
  <cpu id="GenuineIntel-6-C5" pmu="cpu_lowpower" width="6"/>

  <group name="topdown">
    <event name="cycles"/>
    <event name="TOPDOWN_FE_BOUND.ALL_P" code="event=0x71,umask=0x00"/>
    <event name="TOPDOWN_BE_BOUND.ALL_P" code="event=0x74,umask=0x00"/>
    <event name="TOPDOWN_RETIRING.ALL_P" code="event=0x72,umask=0x00"/>
    <event name="TOPDOWN_BAD_SPECULATION.ALL_P" code="event=0x73,umask=0x00"/>
    <event name="TOPDOWN_FE_BOUND.FRONTEND_LATENCY" code="event=0x71,umask=0x72"/>
    <event name="TOPDOWN_BAD_SPECULATION.MISPREDICT" code="event=0x73,umask=0x04"/>
    <event name="TOPDOWN_BE_BOUND.ALLOC_RESTRICTIONS" code="event=0x74,umask=0x01"/>
    <metric name="issue_slots" hidden="true" formula="width * {cycles}"/>
    <metric name="frontend_bound" unit="%" formula="100 * {TOPDOWN_FE_BOUND.ALL_P} / issue_slots"/>
    <metric name="fetch_latency" parent="frontend_bound" unit="%"
            formula="100 * {TOPDOWN_FE_BOUND.FRONTEND_LATENCY} / issue_slots"/>
    <metric name="fetch_bandwidth" parent="frontend_bound" unit="%"
            formula="max(0, frontend_bound - fetch_latency)"/>
    <metric name="bad_speculation" unit="%"
            formula="100 * {TOPDOWN_BAD_SPECULATION.ALL_P} / issue_slots"/>
    <metric name="branch_mispredicts" parent="bad_speculation" unit="%"
            formula="100 * {TOPDOWN_BAD_SPECULATION.MISPREDICT} / issue_slots"/>
    <metric name="machine_clears" parent="bad_speculation" unit="%"
            formula="max(0, bad_speculation - branch_mispredicts)"/>
    <metric name="backend_bound" unit="%" formula="100 * {TOPDOWN_BE_BOUND.ALL_P} / issue_slots"/>
    <metric name="resource_bound" parent="backend_bound" unit="%"
            formula="max(0, backend_bound - core_bound)"/>
    <metric name="core_bound" parent="backend_bound" unit="%"
            formula="100 * {TOPDOWN_BE_BOUND.ALLOC_RESTRICTIONS} / issue_slots"/>
    <metric name="retiring" unit="%" formula="100 * {TOPDOWN_RETIRING.ALL_P} / issue_slots"/>
  </group>

  <group name="l1">
    <event name="L1-dcache-loads"/>
    <event name="L1-dcache-load-misses" code="event=0xd1,umask=0x40"/>
    <ratio name="l1_miss_rate" of="L1-dcache-load-misses" per="L1-dcache-loads"/>
  </group>
</events>
