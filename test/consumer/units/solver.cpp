#include "column.hpp"

template struct stiction::SolverFor<Column, std::span<Bead>, stiction::Newton>;
template struct stiction::SolverFor<Column, std::span<Bead>, InOrder>;
