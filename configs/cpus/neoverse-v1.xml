<!-- Arm Neoverse V1. The four cycles that follow a mispredicted branch count as stalls, and are
     moved to bad speculation. -->
<events version="1">
  <cpu id="Arm-41-D40" width="8"/>

  <group name="topdown">
    <event name="cycles"/>
    <event name="STALL_SLOT_FRONTEND" code="event=0x3e"/>
    <event name="STALL_SLOT_BACKEND" code="event=0x3d"/>
    <event name="STALL_SLOT" code="event=0x3f"/>
    <event name="OP_RETIRED" code="event=0x3a"/>
    <event name="OP_SPEC" code="event=0x3b"/>
    <event name="BR_MIS_PRED" code="event=0x10"/>
    <metric name="issue_slots" hidden="true" formula="width * {cycles}"/>
    <metric name="used" hidden="true" formula="max(0, 100 - 100 * {STALL_SLOT} / issue_slots)"/>
    <metric name="refill" hidden="true" formula="100 * {BR_MIS_PRED} / {cycles}"/>
    <metric name="frontend_bound" unit="%"
            formula="max(0, 100 * {STALL_SLOT_FRONTEND} / issue_slots - 4 * refill)"/>
    <metric name="bad_speculation" unit="%" formula="max(0, used - retiring + 4 * refill)"/>
    <metric name="backend_bound" unit="%"
            formula="max(0, 100 * {STALL_SLOT_BACKEND} / issue_slots)"/>
    <metric name="retiring" unit="%" formula="used * {OP_RETIRED} / {OP_SPEC}"/>
  </group>
</events>
