<!-- Arm Neoverse N1. It has no events for slots, so these are shares of cycles. -->
<events version="1">
  <cpu id="Arm-41-D0C" width="4"/>

  <group name="topdown">
    <event name="cycles"/>
    <event name="STALL_FRONTEND" code="event=0x23"/>
    <event name="STALL_BACKEND" code="event=0x24"/>
    <metric name="frontend_bound" unit="%" formula="100 * {STALL_FRONTEND} / {cycles}"/>
    <metric name="backend_bound" unit="%" formula="100 * {STALL_BACKEND} / {cycles}"/>
  </group>
</events>
