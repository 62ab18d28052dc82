<!-- AMD Zen 4. The kernel has no generic events for the last-level cache, so the fills that loads
     ask for stand in: those from beyond level 3, among those from level 3 or beyond. -->
<events version="1">
  <cpu id="AuthenticAMD-25-[167A][0-9A-F]" width="6"/>

  <group name="topdown">
    <event name="cycles"/>
    <event name="de_no_dispatch_per_slot.no_ops_from_frontend" code="event=0x1a0,umask=0x01"/>
    <event name="de_no_dispatch_per_slot.backend_stalls" code="event=0x1a0,umask=0x1e"/>
    <event name="de_no_dispatch_per_slot.smt_contention" code="event=0x1a0,umask=0x60"/>
    <event name="de_src_op_disp.all" code="event=0xaa,umask=0x07"/>
    <event name="ex_ret_ops" code="event=0xc1"/>
    <event name="de_no_dispatch_per_slot.no_ops_from_frontend_cycles" code="event=0x1a0,umask=0x01,cmask=6"/>
    <event name="ex_ret_brn_misp" code="event=0xc3"/>
    <event name="resyncs_or_nc_redirects" code="event=0x96"/>
    <event name="ex_no_retire.load_not_complete" code="event=0xd6,umask=0xa2"/>
    <event name="ex_no_retire.not_complete" code="event=0xd6,umask=0x02"/>
    <event name="ex_ret_ucode_ops" code="event=0x1c2"/>
    <metric name="issue_slots" hidden="true" formula="width * {cycles}"/>
    <metric name="frontend_bound" unit="%"
            formula="100 * {de_no_dispatch_per_slot.no_ops_from_frontend} / issue_slots"/>
    <metric name="fetch_latency" parent="frontend_bound" unit="%"
            formula="100 * {de_no_dispatch_per_slot.no_ops_from_frontend_cycles} / {cycles}"/>
    <metric name="fetch_bandwidth" parent="frontend_bound" unit="%"
            formula="max(0, frontend_bound - fetch_latency)"/>
    <metric name="bad_speculation" unit="%"
            formula="max(0, 100 * ({de_src_op_disp.all} - {ex_ret_ops}) / issue_slots)"/>
    <metric name="branch_mispredicts" parent="bad_speculation" unit="%"
            formula="bad_speculation * {ex_ret_brn_misp} / ({ex_ret_brn_misp} +
                     {resyncs_or_nc_redirects})"/>
    <metric name="machine_clears" parent="bad_speculation" unit="%"
            formula="max(0, bad_speculation - branch_mispredicts)"/>
    <metric name="backend_bound" unit="%"
            formula="100 * {de_no_dispatch_per_slot.backend_stalls} / issue_slots"/>
    <metric name="memory_bound" parent="backend_bound" unit="%"
            formula="backend_bound * {ex_no_retire.load_not_complete} /
                     {ex_no_retire.not_complete}"/>
    <metric name="core_bound" parent="backend_bound" unit="%"
            formula="max(0, backend_bound - memory_bound)"/>
    <metric name="retiring" unit="%" formula="100 * {ex_ret_ops} / issue_slots"/>
    <metric name="heavy_operations" parent="retiring" unit="%"
            formula="100 * {ex_ret_ucode_ops} / issue_slots"/>
    <metric name="light_operations" parent="retiring" unit="%"
            formula="max(0, retiring - heavy_operations)"/>
    <metric name="smt_contention" unit="%"
            formula="100 * {de_no_dispatch_per_slot.smt_contention} / issue_slots"/>
  </group>

  <group name="llc">
    <event name="LLC-loads" code="event=0x43,umask=0xde"/>
    <event name="LLC-load-misses" code="event=0x43,umask=0xdc"/>
    <ratio name="llc_miss_rate" of="LLC-load-misses" per="LLC-loads"/>
  </group>
</events>
