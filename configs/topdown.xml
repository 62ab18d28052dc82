<activity version="1" name="topdown" description="What holds each hot function up: the front end, speculation, the back end, or its own work">
  <!-- Up to twenty events are sampled. Copying a stack for each would disturb what they measure. -->
  <sampling rate="1000" stacks="none">
    <event-group name="ipc"/>
    <event-group name="topdown"/>
  </sampling>
</activity>
