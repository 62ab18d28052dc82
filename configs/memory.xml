<activity version="1" name="memory" description="Where the caches and the TLB miss, and what IPC is left">
  <!-- Copying stacks would evict the very lines whose misses are being sampled. -->
  <sampling rate="1000" stacks="none">
    <event-group name="ipc"/>
    <event-group name="cache"/>
    <event-group name="l1"/>
    <event-group name="tlb"/>
    <event name="cycles" precise="auto"/>
    <event name="instructions" precise="auto" optional="true"/>
    <event name="cache-references" precise="auto" optional="true"/>
    <event name="cache-misses" precise="auto" optional="true"/>
    <event name="L1-dcache-loads" precise="auto" optional="true"/>
    <event name="L1-dcache-load-misses" precise="auto" optional="true"/>
    <event name="dTLB-loads" precise="auto" optional="true"/>
    <event name="dTLB-load-misses" precise="auto" optional="true"/>
    <event name="page-faults"/>
  </sampling>
</activity>
