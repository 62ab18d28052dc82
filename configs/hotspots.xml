<activity version="1" name="hotspots" description="Where the CPU time goes, with call stacks">
  <sampling rate="1000" stacks="auto">
    <event name="cycles"/>
  </sampling>
</activity>
