<!-- Every AMD Zen. The kernel's dTLB-loads counts only the accesses that reach the second-level TLB
     there, and its misses are those of loads and stores. -->
<events version="1">
  <cpu id="AuthenticAMD-(23|25|26)"/>

  <group name="tlb">
    <event name="ls_dispatch.all" code="event=0x29,umask=0x07"/>
    <event name="dTLB-load-misses"/>
    <ratio name="tlb_miss_rate" of="dTLB-load-misses" per="ls_dispatch.all"/>
  </group>
</events>
