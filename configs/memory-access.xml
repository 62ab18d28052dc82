<activity version="1" name="memory-access" description="Which data is slow, and which cache lines threads fight over">
  <!-- Copying stacks would evict the very lines whose use is being sampled. -->
  <sampling rate="2000" stacks="none" addresses="true">
    <event name="memory-accesses"/>
  </sampling>
</activity>
