<!-- Arm Neoverse N2 before r0p3, which counts one front-end stall too many in each cycle. The four
     cycles that follow a mispredicted branch count as stalls, and are moved to bad speculation. -->
<events version="1">
  <cpu id="Arm-41-D49-r0p[0-2]" width="5"/>

  <group name="topdown">
    <event name="cycles"/>
    <event name="STALL_SLOT_FRONTEND" code="event=0x3e"/>
    <event name="STALL_SLOT_BACKEND" code="event=0x3d"/>
    <event name="STALL_SLOT" code="event=0x3f"/>
    <event name="OP_RETIRED" code="event=0x3a"/>
    <event name="OP_SPEC" code="event=0x3b"/>
    <event name="BR_MIS_PRED" code="event=0x10"/>
    <metric name="issue_slots" hidden="true" formula="width * {cycles}"/>
    <metric name="used" hidden="true"
            formula="max(0, 100 - 100 * ({STALL_SLOT} - {cycles}) / issue_slots)"/>
    <metric name="refill" hidden="true" formula="100 * {BR_MIS_PRED} / {cycles}"/>
    <metric name="frontend_bound" unit="%"
            formula="max(0, 100 * ({STALL_SLOT_FRONTEND} - {cycles}) / issue_slots - refill)"/>
    <metric name="bad_speculation" unit="%" formula="max(0, used - retiring + 4 * refill)"/>
    <metric name="backend_bound" unit="%"
            formula="max(0, 100 * {STALL_SLOT_BACKEND} / issue_slots - 3 * refill)"/>
    <metric name="retiring" unit="%" formula="used * {OP_RETIRED} / {OP_SPEC}"/>
  </group>
</events>
