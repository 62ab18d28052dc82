<!-- The efficiency cores of Intel Alder and Raptor Lake. The kernel has no generic event for their
     misses in the first-level cache. -->
<events version="1">
  <cpu id="GenuineIntel-6-BE" width="5"/>
  <cpu id="GenuineIntel-6-(97|9A|B7|BA|BF)" pmu="cpu_atom" width="5"/>

  <group name="topdown">
    <event name="cycles"/>
    <event name="TOPDOWN_FE_BOUND.ALL" code="event=0x71,umask=0x00"/>
    <event name="TOPDOWN_BE_BOUND.ALL" code="event=0x74,umask=0x00"/>
    <event name="TOPDOWN_RETIRING.ALL" code="event=0xc2,umask=0x00"/>
    <event name="TOPDOWN_FE_BOUND.FRONTEND_LATENCY" code="event=0x71,umask=0x72"/>
    <event name="TOPDOWN_BAD_SPECULATION.MISPREDICT" code="event=0x73,umask=0x04"/>
    <event name="TOPDOWN_BE_BOUND.ALLOC_RESTRICTIONS" code="event=0x74,umask=0x01"/>
    <metric name="issue_slots" hidden="true" formula="width * {cycles}"/>
    <metric name="frontend_bound" unit="%" formula="100 * {TOPDOWN_FE_BOUND.ALL} / issue_slots"/>
    <metric name="fetch_latency" parent="frontend_bound" unit="%"
            formula="100 * {TOPDOWN_FE_BOUND.FRONTEND_LATENCY} / issue_slots"/>
    <metric name="fetch_bandwidth" parent="frontend_bound" unit="%"
            formula="max(0, frontend_bound - fetch_latency)"/>
    <metric name="bad_speculation" unit="%"
            formula="max(0, 100 - frontend_bound - backend_bound - retiring)"/>
    <metric name="branch_mispredicts" parent="bad_speculation" unit="%"
            formula="100 * {TOPDOWN_BAD_SPECULATION.MISPREDICT} / issue_slots"/>
    <metric name="machine_clears" parent="bad_speculation" unit="%"
            formula="max(0, bad_speculation - branch_mispredicts)"/>
    <metric name="backend_bound" unit="%" formula="100 * {TOPDOWN_BE_BOUND.ALL} / issue_slots"/>
    <metric name="resource_bound" parent="backend_bound" unit="%"
            formula="max(0, backend_bound - core_bound)"/>
    <metric name="core_bound" parent="backend_bound" unit="%"
            formula="100 * {TOPDOWN_BE_BOUND.ALLOC_RESTRICTIONS} / issue_slots"/>
    <metric name="retiring" unit="%" formula="100 * {TOPDOWN_RETIRING.ALL} / issue_slots"/>
  </group>

  <group name="l1">
    <event name="L1-dcache-loads"/>
    <event name="L1-dcache-load-misses" code="event=0xd1,umask=0x08"/>
    <ratio name="l1_miss_rate" of="L1-dcache-load-misses" per="L1-dcache-loads"/>
  </group>
</events>
