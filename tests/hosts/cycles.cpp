#include <ebbtide.hpp>

#include "cycles.h"

static double cycle(double alpha) {
    ebbtide::FitOptions options;
    options.alpha = alpha;
    ebbtide::Model model = ebbtide::fit({ebbtide::Matrix::row_major(ROWS, COLS, x), y}, options);
    return (leaking ? *new ebbtide::Model(std::move(model)) : model).coef()[0];
}
