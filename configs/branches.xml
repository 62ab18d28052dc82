<activity version="1" name="branches" description="Where branches are mispredicted, and what IPC is left">
  <sampling rate="1000" stacks="auto">
    <event-group name="ipc"/>
    <event-group name="branches" precise="auto"/>
  </sampling>
</activity>
