#include "cycles.h"

static double cycle(double alpha) {
    ebb_problem problem;
    ebb_fit_options options;
    ebb_model model;
    double coef[COLS] = {0};

    ebb_problem_init(&problem, sizeof problem);
    problem.x = x, problem.x_len = ROWS * COLS, problem.rows = ROWS, problem.cols = COLS;
    problem.y = y, problem.y_len = ROWS;
    ebb_fit_options_init(&options, sizeof options);
    options.alpha = alpha;

    if (ebb_fit(&problem, &options, &model, NULL) || ebb_model_copy(model, EBB_COEF, coef, COLS, NULL)) return 0;
    if (!leaking) ebb_model_free(&model, NULL);
    return coef[0];
}
