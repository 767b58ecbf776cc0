/* The reader of CSV and its kin, on text in memory. */
#include "proto/common/text.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

static gpuq_status open_bytes(const char *bytes, size_t size, gpuq_file_options options,
                              gpuq_file **file, gpuq_error *err)
{
    int fd = memfd_create("table", MFD_CLOEXEC);
    assert_int_equal(write(fd, bytes, size), size);
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    options.size = sizeof options;
    options.path = path;
    gpuq_status status = gpuq_file_open(&options, file, err);
    close(fd);
    return status;
}

/* As in "x=1 2; y=0.5 nan; z!its problem"; a column of text is left out. Notes follow, each after
 * " // ". A file that is refused gives "!" and the message. */
static void describe(const char *bytes, size_t size, gpuq_file_options options, struct text *out)
{
    gpuq_file *file;
    gpuq_error err;
    if (open_bytes(bytes, size, options, &file, &err) != GPUQ_OK) {
        text_printf(out, "!%s", strchr(err.message, ' ') + 1);
        return;
    }
    for (size_t i = 0; i < file->count; i++) {
        const gpuq_array *array = file->arrays[i];
        if (!array->dtype)
            continue;
        text_printf(out, "%s%s%s%s", out->size ? "; " : "", array->name,
                    array->problem[0] ? "!" : "=", array->problem);
        for (uint64_t row = 0; !array->problem[0] && row < array->elements; row++) {
            char element[8], text[GPUQ_NUMBER_CHARS];
            assert_int_equal(gpuq_file_read(file, i, row, 1, element, &err), GPUQ_OK);
            text_printf(out, "%s%s", row ? " " : "",
                        gpuq_format_element(array->dtype, element, text));
        }
    }
    for (size_t i = 0; i < file->note_count; i++)
        text_printf(out, " // %s", file->notes[i]);
    gpuq_free(file);
}

struct example {
    const char *text;
    const char *expected; /* a final * stands for the rest */
    gpuq_file_options options;
};

static void check(const struct example *examples, size_t count)
{
    int wrong = 0;
    for (const struct example *e = examples; e < examples + count; e++) {
        struct text found = {0};
        describe(e->text, strlen(e->text), e->options, &found);
        size_t length = strlen(e->expected);
        if (strncmp(found.data, e->expected,
                    e->expected[length - 1] == '*' ? length - 1 : length + 1) != 0) {
            print_error("%s\n  gave %s\n  not  %s\n", e->text, found.data, e->expected);
            wrong++;
        }
        text_free(&found);
    }
    assert_int_equal(wrong, 0);
}

#define CHECK(...)                                                                                 \
    do {                                                                                           \
        static const struct example examples[] = {__VA_ARGS__};                                    \
        (void)state;                                                                               \
        check(examples, COUNT_OF(examples));                                                       \
    } while (0)
#define READS(input, outcome, ...)                                                                 \
    {                                                                                              \
        input, outcome, GPUQ_FILE_OPTIONS(__VA_ARGS__)                                             \
    }

#define XY "x=1 2; y=0.5 -2.25"
#define C1C2 "c1=1 2; c2=0.5 -2.25"

static void delimiters_and_line_ends_are_found(void **state)
{
    CHECK(READS("x,y\n1,0.5\n2,-2.25\n", XY), READS("\xef\xbb\xbfx,y\r\n1,0.5\r\n2,-2.25", XY),
          READS("x,y\r1,0.5\r2,-2.25\r", XY), READS("x\ty\n1\t0.5\n2\t-2.25\n", XY),
          READS("x;y\n1;0,5\n2;-2,25\n", XY), READS("x;y\n1;0.5\n2;-2.25\n", XY),
          READS("x | y\n1 | 0.5\n2 | -2.25\n", XY), READS("x, y\n1, 0.5\n2, -2.25\n", XY),
          READS("  x     y\n  1 \t 0.5 \n  2 -2.25\n", XY), READS("x y\n1 0,5\n2 -2,25\n", XY),
          READS("x\t\ty\n1\t0.5\n2\t\t-2.25\n", XY),
          READS("\"x\",\"y\"\n\"1\",\"0,5\"\n\"2\",\"-2,25\"\n", XY),
          READS("x,y,\n1,0.5,\n2,-2.25,\n", XY), READS("x,y\n1,0.5,\n2,-2.25,\n", XY),
          READS("sep=:\nx:y\n1:0.5\n2:-2.25\n", XY),
          READS("x:y\n1:0.5\n2:-2.25\n", XY, .delimiter = ':'), READS("1,0.5\n2,-2.25\n", C1C2),
          READS("1;0,5\n2;-2,25\n", C1C2), READS("1 0,5\n2 -2,25\n", C1C2),
          READS("1\n2\n", "c1=1 2"), READS("x\n1\n2\n", "x=1 2"),
          READS("unit price\n1\n2\n", "unit price=1 2"), READS("1 2 3\n", "c1=1; c2=2; c3=3"),
          READS("x,y\n", "x=; y="));
}

static void text_beside_the_numbers_is_passed_over(void **state)
{
    CHECK(READS("who,x,y\n\"Doe, J \"\"Jo\"\"\",1,0.5\n\"two\n# lines\",2,-2.25\n", XY),
          READS("day,x,y\n2024-01-02 10:00,1,0.5\n2024-01-03 11:00,2,-2.25\n", XY),
          READS("x;note;y\n1;a, b, c;0,5\n2;d, e, f;-2,25\n", XY),
          READS("x,tags,y\n1,a;b,0.5\n2,c;d,-2.25\n", XY),
          READS("x,y,size\n1,0.5,5\" pipe\n2,-2.25,none left\n", XY),
          READS("town x y\n\"New York\" 1 0.5\nRome 2 -2.25\n", XY),
          READS("Flat 10 B,1\nFlat 11 C,2\n", "c2=1 2"),
          READS("a,b\nu,v\nw,z\n", "!it has no numeric column*"));
}

static void titles_comments_and_blank_rows_are_skipped(void **state)
{
    CHECK(READS("Run 7\n\nx,y\n1,0.5\n2,-2.25\n", XY " // skipped lines 1 to 2 as a title"),
          READS("Run 7,\nx,y\n1,0.5\n2,-2.25\n", XY " // skipped line 1 as a title"),
          READS("Run 7, final\nx,y\n1,0.5\n2,-2.25\n", XY " // skipped line 1 as a title"),
          READS("Year,2024\nx,y\n1,0.5\n2,-2.25\n", XY " // skipped line 1 as a title"),
          READS("Year,2024,\nwho,x,y\na,1,0.5\nb,2,-2.25\n", XY " // skipped line 1*"),
          READS("Sales in 2024\nx;y\n1;0,5\n2;-2,25\n", XY " // skipped line 1*"),
          READS("All my data\nx y\n1 0.5\n2 -2.25\n", XY " // skipped line 1*"),
          READS("The run of 7 May\n1 0.5\n2 -2.25\n", C1C2 " // skipped line 1*"),
          READS("x,y\ns,m\n1,0.5\n2,-2.25\n", XY " // skipped line 2 as units*"),
          READS("Results\nx\n1\n2\n", "x=1 2 // skipped line 1*"),
          READS("# it's \"odd\n\nx,y\n\n1,0.5\n#3,4\n  \n2,-2.25 # last\n\n", XY),
          READS("# x y\n1 0.5 # first\n2 -2.25\n", C1C2),
          READS("x,y\n1,0.5\n,\n2,-2.25\n", XY " // skipped 1 row with every cell empty"),
          READS("x,y\n1,0.5\n2,-2.25\n\nSource: us\n", XY " // skipped the text from line 5*"),
          READS("% c\nx,y\n1,0.5\n% d\n2,-2.25\n", XY, .comment = '%'),
          READS("#,y\n1,0.5\n", "#=1; y=0.5"),
          READS("9,9\nx,y\n1,0.5\n2,-2.25\n9\n", XY, .skip_lines = 1, .max_rows = 2));
}

static void missing_cells_become_nan_with_a_note(void **state)
{
    CHECK(READS("x,y\n1,\n2,NA\n3,4\n",
                "x=1 2 3; y=nan nan 4.0 // column 'y' has 2 empty or NA cells, read as NaN (the "
                "first in line 2)"),
          READS("x\ty\n\t1\n2\t3\n", "x=nan 2.0; y=1 3 // column 'x' has 1 empty or NA cell*"),
          READS("x,y\n#N/A,1\n2,3\n", "x=nan 2.0; y=1 3 //*"),
          READS("x\n1\n\"\"\n2\n", "x=1.0 nan 2.0 //*"),
          READS("x,y\n1,\n2,\n", "x=1 2; y=nan nan //*"),
          READS("NA,1\n2,3\n", "c1=nan 2.0; c2=1 3 //*"));
}

static void numbers_are_read_as_they_are_written(void **state)
{
    CHECK(READS("x\n+1.\n.5\n1E3\n1.5D-1\n\u22122\n-inf\nNaN\nInfinity\n-0.0\n",
                "x=1.0 0.5 1000.0 0.15 -2.0 -inf nan inf -0.0"),
          READS("x;y\n1.234,5;1\u202f234\n0,25;12\u00a0345\u00a0678\n",
                "x=1234.5 0.25; y=1234 12345678"),
          READS("x,y\n\"1,234.5\",\"1,000\"\n2,3\n", "x=1234.5 2.0; y=1000 3"),
          READS("x;y\n1.234;0,5\n2;1\n", "x=1234 2; y=0.5 1.0"),
          READS("x,y\n1.234,5\n", "x=1.234; y=5"), READS("x\n1'234.5\n", "x=1234.5"),
          READS("ok\nTRUE\nfalse\n", "ok=1 0"), READS("x\n1,5\n2\n", "x=1.5 2.0", .decimal = ','));
}

static void integers_stay_exact(void **state)
{
    CHECK(READS("a,b\n9007199254740993,18446744073709551615\n-9223372036854775808,0\n",
                "a=9007199254740993 -9223372036854775808; b=18446744073709551615 0"),
          READS("a,b\n9007199254740993,1\nNA,2\n",
                "a!line 2, column 1 (a): '9007199254740993' would be rounded*"),
          READS("a\n18446744073709551617\n", "a=1.8446744073709552e+19 // line 2, column 1*"),
          READS("a,b\n-128,128\n2.0,1\n",
                "a=-128 2; b!line 2, column 2 (b): '128' is not a value of int8",
                .dtype = GPUQ_INT8, .delimiter = ','),
          READS("a,b\n1,-1\n1.5,1\n", "a!line 3, column 1 (a): '1.5' is not a value of uint8; b!*",
                .dtype = GPUQ_UINT8, .delimiter = ','),
          READS("a\n0.5\n", "a=0.5", .dtype = GPUQ_FLOAT32, .delimiter = ','));
}

static void doubt_is_reported_with_its_place(void **state)
{
    CHECK(
        READS("x,y\n1,2\n3,oops\n4,5\n", "x=1 3 4; y!line 3, column 2 (y): 'oops' is not a number"),
        READS("x,y\n1,oops\n3,4\n", "x=1 3; y!line 2, column 2 (y): 'oops' is not a number"),
        READS("x\nabout 5\n1\n", "x!line 2, column 1 (x): 'about 5' is not a number"),
        READS("unit price,who\n#REF!,a\n1,b\n", "unit price!line 2, column 1*"),
        READS("x,y\n1kg,2m\n3,4\n", "x!line 2, column 1*"),
        READS("who,v\na,oops\nb,2\n", "v!line 2, column 2 (v): 'oops' is not a number"),
        READS("x;y\n1,234;1\n2,345;2\n", "x!line 2, column 1 (x): '1,234' may have a decimal*"),
        READS("x;y\n1.234;1\n", "x!line 2, column 1 (x): '1.234' may have a decimal*"),
        READS("x;y\n1,234;1\n", "x=1.234; y=1", .decimal = ','),
        READS("x;y\n1,234;1\n", "x=1234; y=1", .decimal = '.'),
        READS("x;y\n1,5;1\n2.5;2\n", "x!line 3, column 1 (x): '2.5' has another decimal mark*"),
        READS("x\n1,5\n2,5\n", "!line 2, column 1: the comma may divide two columns*"),
        READS("x\n1\n2\n2,5\n", "!line 4, column 2: the row has 2 cells*"),
        READS("x,y\n1,5,2,5\n", "!line 1 has 2 columns, and line 2 has 4*"),
        READS("x,y\n1,2\n3\n4,5\n", "!line 3, column 2: the row has 1 cell,*"),
        READS("x,y\n1,2\n3,4,5\n", "!line 3, column 3: the row has 3 cells*"),
        READS("7\n1 2\n3 4\n", "!line 1 has 1 column*"),
        READS("x,y\n1,\"2\n3,4\n", "!line 2, column 2: the quote is never closed"),
        READS("id,2019\n1,2\n", "!line 1, column 1 to 2: this may be a header*"),
        READS("land,2019,2020\nA,1,2\n", "!line 1, column 1 to 3: this may be a header*"),
        READS(",0,1\n0,5,6\n", "!line 1, column 1 to 3: this may be a header*"),
        READS("land,2019,2020\nA,1,2\n", "2019=1; 2020=2", .header = GPUQ_HEADER_YES),
        READS("land,2019,2020\nA,1,2\n", "c2=2019 1; c3=2020 2", .header = GPUQ_HEADER_NO),
        READS("id,x\n#7,1\n#8,2\n", "!line 2, column 1: the # may start a comment*"),
        READS("id,x\n#7,1\n#8,2\n", "x=1 2", .comment = GPUQ_NO_COMMENTS),
        READS("who,x\na,1\nb,2\nTotal,3\n", "!line 4, column 1: the last row looks like a total*"),
        READS("who,x\na,1\nb,3\nAverage,2\n", "!line 4, column 1: the last row looks like*"),
        READS("who,x\na,1\nb,2\nTotal,3\n", "x=1 2", .max_rows = 2), READS("", "!it has no rows"),
        READS("PK\3\4", "!it is a zip archive*"));
}

static void headings_become_usable_names(void **state)
{
    CHECK(READS(",Price (\xe2\x82\xac), a`b \n0,1,2\n", "c1=0; Price (\xe2\x82\xac)=1; a'b=2"),
          READS("Gr\xf6\xdf"
                "e,\"two\nlines\"\n1,2\n",
                "Gr\u00f6\u00dfe=1; two lines=2"),
          READS("x,x,x_1\n1,2,3\n", "x_1_1=1; x_2=2; x_1_3=3 // 2 columns are headed 'x'*"));
}

static void utf16_is_read_and_binary_is_refused(void **state)
{
    (void)state;
    static const char utf16[] = "\xff\xfex\0\t\0y\0\r\0\n\0"
                                "1\0\t\0"
                                "2\0";
    struct text found = {0};
    describe(utf16, sizeof utf16 - 1, (gpuq_file_options){0}, &found);
    assert_string_equal(found.data, "x=1; y=2");
    found.size = 0;
    describe("1\n\0\0", 4, (gpuq_file_options){0}, &found);
    assert_non_null(strstr(found.data, "--dtype"));
    text_free(&found);
}

static void what_might_be_the_header_gives_second_names(void **state)
{
    (void)state;
    static const char *const texts[] = {"# time speed\n1 2\n", "My data\ntime speed\n1 2\n",
                                        "start time,speed\ns,m/s\n1,2\n"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        gpuq_file *file;
        size_t index = 0;
        assert_int_equal(
            open_bytes(texts[i], strlen(texts[i]), (gpuq_file_options){0}, &file, NULL), GPUQ_OK);
        assert_int_equal(gpuq_file_find(file, "speed", &index, NULL), GPUQ_OK);
        assert_int_equal(index, 1);
        assert_int_equal(file->arrays[index]->elements, 1);
        assert_int_equal(gpuq_file_find(file, "mass", &index, NULL), GPUQ_ERR_NOT_FOUND);
        gpuq_free(file);
    }
}

/* Many buffers long, so that CRLF falls across their ends too. */
static void every_double_is_correctly_rounded(void **state)
{
    (void)state;
    enum {
        ROWS = 60000
    };
    static double expected[ROWS], found[ROWS];
    struct text text = {0};
    uint64_t seed = 1;
    for (int i = 0; i < ROWS; i++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        int exponent = i % 2 ? (int)(seed % 2000) - 1100 : (int)(seed % 90) - 90;
        size_t start = text.size;
        text_printf(&text, "%.*e\r\n", i == 7 ? 900 : i % 25, ldexp((double)(seed >> 8), exponent));
        expected[i] = strtod(text.data + start, NULL);
    }
    gpuq_file *file;
    assert_int_equal(open_bytes(text.data, text.size, (gpuq_file_options){0}, &file, NULL),
                     GPUQ_OK);
    assert_int_equal(file->arrays[0]->elements, ROWS);
    assert_int_equal(gpuq_file_read(file, 0, 0, ROWS, found, NULL), GPUQ_OK);
    assert_memory_equal(found, expected, sizeof found);
    gpuq_free(file);
    text_free(&text);
}

/* For the sanitizers: whatever the text, it is read or refused. */
static void scrambled_text_is_read_or_refused(void **state)
{
    (void)state;
    static const char *const pieces[] = {"1",  "23", "456", ",",  ",",    ";",    " ",
                                         "\t", "\n", "\n",  "\r", "\"",   "#",    ".",
                                         "-",  "e",  "x",   "NA", "\xff", "sep=", "Total"};
    uint64_t seed = 2;
    size_t read = 0;
    for (int round = 0; round < 3000; round++) {
        struct text text = {0}, found = {0};
        for (int i = 0; i <= round % 40; i++) {
            seed = seed * 6364136223846793005U + 1442695040888963407U;
            text_add(&text, pieces[(seed >> 33) % COUNT_OF(pieces)]);
        }
        describe(text.data, text.size, (gpuq_file_options){.header = (gpuq_header)(round % 3)},
                 &found);
        assert_true(found.data && !strstr(found.data, "changed while"));
        read += found.data && found.data[0] != '!';
        text_free(&text);
        text_free(&found);
    }
    assert_true(read > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(delimiters_and_line_ends_are_found),
        cmocka_unit_test(text_beside_the_numbers_is_passed_over),
        cmocka_unit_test(titles_comments_and_blank_rows_are_skipped),
        cmocka_unit_test(missing_cells_become_nan_with_a_note),
        cmocka_unit_test(numbers_are_read_as_they_are_written),
        cmocka_unit_test(integers_stay_exact),
        cmocka_unit_test(doubt_is_reported_with_its_place),
        cmocka_unit_test(headings_become_usable_names),
        cmocka_unit_test(utf16_is_read_and_binary_is_refused),
        cmocka_unit_test(what_might_be_the_header_gives_second_names),
        cmocka_unit_test(every_double_is_correctly_rounded),
        cmocka_unit_test(scrambled_text_is_read_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
