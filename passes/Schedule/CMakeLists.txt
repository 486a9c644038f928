sluice_add_component(SluiceSchedule
  Convoy.cpp
  CostModel.cpp
  Functions.cpp
  PipelinePrefetch.cpp
  RewriteGathers.cpp
  ScheduleCollectives.cpp
)
