<activity version="1" name="threading" description="When threads run, where they wait, and for whom">
  <sampling rate="1000" stacks="auto" over-time="true">
    <event name="cycles"/>
  </sampling>
  <!-- Wakers are left unset, so that they are recorded wherever the kernel allows it. -->
  <track threads="true" context-switches="true" switch-stacks="true"/>
</activity>
