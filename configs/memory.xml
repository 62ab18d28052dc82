<activity version="1" name="memory" description="Where the caches and the TLB miss, and what IPC is left">
  <!-- Copying stacks would evict the very lines whose misses are being sampled. -->
  <sampling rate="1000" stacks="none">
    <event-group name="ipc" precise="auto"/>
    <event-group name="cache" precise="auto"/>
    <event-group name="l1" precise="auto"/>
    <event-group name="tlb" precise="auto"/>
    <event name="page-faults"/>
  </sampling>
</activity>
