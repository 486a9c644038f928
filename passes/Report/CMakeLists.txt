sluice_add_component(SluiceReport
  Cost.cpp
  Findings.cpp
  KernelUses.cpp
  Table.cpp
  Tally.cpp
  Tasks.cpp
)
