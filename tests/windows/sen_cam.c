/* A stand-in for PCO's sen_cam.dll, with the prototypes and codes of its headers. It is not the camera.

   A frame is noise that grows with the exposure. Its first three pixels say which run it belongs to, how
   many frames of that run came before it, and its exposure in ms. The environment variable
   STAND_IN_RUN_MODE names the only run mode that works. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#define EXPORT __declspec(dllexport) int WINAPI
#define BOARD ((HANDLE)0x5E4500000001ULL) /* Lost if it is kept in an int. */
#define SOURCE 0x000A0000u
#define LAYER 0x00003000u
#define WRONG_VALUE (int)(0xA0000001u | SOURCE | LAYER)
#define BAD_HANDLE (int)(0xA0000002u | SOURCE | LAYER)
#define TIMED_OUT (int)(0xA0000005u | SOURCE | LAYER)
#define IN_USE (int)(0x8000200Bu | SOURCE)
#define NO_FRAME (int)(0xC0003002u | SOURCE)
#define VALUES_CHANGED (int)(0xC0003003u | SOURCE)
#define TABLE_TOO_SHORT (int)(0xC0003004u | SOURCE)
#define REQUIRE_BOARD(h) if ((h) != BOARD || !is_open) return BAD_HANDLE

enum { COLUMNS = 1024, ROWS = 1002, BLOCK = 32, READOUT_MS = 75, BOARD_FRAMES = 2 };

static int is_open, width, height, exposure_ms, runs, running, free_running, frames_read;
static ULONGLONG started_ms;
static unsigned noise = 1;

static int clamp(int *value, int low, int high) {
    int asked = *value;
    *value = asked < low ? low : asked > high ? high : asked;
    return *value != asked;
}

static int frames_on_board(void) {
    int taken = running ? (int)((GetTickCount64() - started_ms) / (exposure_ms + READOUT_MS)) : 0;
    clamp(&taken, 0, free_running ? frames_read + BOARD_FRAMES : 1);
    return taken - frames_read;
}

EXPORT INITBOARD(int board, HANDLE *out) {
    if (board != 0) return WRONG_VALUE;
    if (is_open) return IN_USE;
    is_open = 1;
    *out = BOARD;
    return 0;
}

EXPORT CLOSEBOARD(HANDLE *h) {
    REQUIRE_BOARD(*h);
    is_open = running = width = 0;
    *h = NULL;
    return 0;
}

EXPORT SETUP_CAMERA(HANDLE h) {
    REQUIRE_BOARD(h);
    return 0;
}

EXPORT TEST_COC(HANDLE h, int *mode, int *trig, int *xmin, int *xmax, int *ymin, int *ymax, int *hbin,
                int *vbin, char *table, int *length) {
    char rebuilt[64];
    int delay, ms, room = *length;
    REQUIRE_BOARD(h);
    if (sscanf(table, "%d,%d", &delay, &ms) != 2) return WRONG_VALUE;
    int changed = clamp(mode, 0, 0) + clamp(trig, 0, 0) + clamp(xmax, 1, 32) + clamp(ymax, 1, 32);
    changed += clamp(xmin, 1, *xmax) + clamp(ymin, 1, *ymax) + clamp(hbin, 1, 1) + clamp(vbin, 1, 1);
    changed += clamp(&ms, 1, 1000000);
    *length = sprintf(rebuilt, "%6d, %6d\r\n-1, -1", delay, ms) + 1; /* The real layout is not known. */
    if (room < *length) return TABLE_TOO_SHORT;
    strcpy(table, rebuilt);
    return changed ? VALUES_CHANGED : 0;
}

EXPORT SET_COC(HANDLE h, int mode, int trig, int xmin, int xmax, int ymin, int ymax, int hbin, int vbin,
               char *table) {
    int delay;
    REQUIRE_BOARD(h);
    if (running || mode || trig || hbin != 1 || vbin != 1) return WRONG_VALUE;
    if (sscanf(table, "%d,%d", &delay, &exposure_ms) != 2) return WRONG_VALUE;
    width = (xmax - xmin + 1) * BLOCK;
    height = min(ymax * BLOCK, ROWS) - (ymin - 1) * BLOCK;
    return 0;
}

EXPORT GETSIZES(HANDLE h, int *columns, int *rows, int *frame_width, int *frame_height, int *bits) {
    REQUIRE_BOARD(h);
    *columns = COLUMNS, *rows = ROWS, *frame_width = width, *frame_height = height, *bits = 12;
    return 0;
}

EXPORT RUN_COC(HANDLE h, int mode) {
    char working[8] = "0";
    REQUIRE_BOARD(h);
    GetEnvironmentVariableA("STAND_IN_RUN_MODE", working, sizeof working);
    if (running || !width || mode != atoi(working)) return WRONG_VALUE;
    running = 1, free_running = mode == 0, frames_read = 0, started_ms = GetTickCount64();
    runs++;
    return 0;
}

EXPORT STOP_COC(HANDLE h, int zero) {
    REQUIRE_BOARD(h);
    running = frames_read = 0;
    return zero ? WRONG_VALUE : 0;
}

EXPORT WAIT_FOR_IMAGE(HANDLE h, int timeout_ms) {
    ULONGLONG deadline_ms = GetTickCount64() + timeout_ms;
    REQUIRE_BOARD(h);
    while (!frames_on_board()) {
        if (GetTickCount64() >= deadline_ms) return TIMED_OUT;
        Sleep(1);
    }
    return 0;
}

EXPORT READ_IMAGE_12BIT(HANDLE h, int mode, int columns, int rows, unsigned short *pixels) {
    REQUIRE_BOARD(h);
    if (mode || columns != width || rows != height) return WRONG_VALUE;
    if (!frames_on_board()) return NO_FRAME;
    for (int at = 0; at < width * height; at++) {
        noise = noise * 1664525u + 1013904223u;
        pixels[at] = min(20 + 50 * exposure_ms + (int)(noise >> 28), 4095);
    }
    pixels[0] = runs % 4096, pixels[1] = frames_read++, pixels[2] = exposure_ms % 4096;
    return 0;
}

EXPORT GET_STATUS(HANDLE h, int *type, int *electronics_c, int *ccd_c) {
    REQUIRE_BOARD(h);
    *type = 0x20, *electronics_c = 35, *ccd_c = -12;
    return 0;
}
