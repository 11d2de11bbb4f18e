// Complex arithmetic, and forward transforms of up to 20 values that one work-item holds.

INLINE float2 times(float2 a, float2 b) { return pair(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
INLINE float2 conjugate(float2 a) { return pair(a.x, -a.y); }
INLINE float2 times_minus_i(float2 a) { return pair(a.y, -a.x); }

// Turns `a` clockwise by a constant number of sixteenths.
INLINE float2 turn(float2 a, int sixteenths) {
    if (sixteenths & 8) a = pair(-a.x, -a.y);
    if (sixteenths & 4) a = times_minus_i(a);
    if (sixteenths % 4 == 1) a = times(a, pair(0.92387953f, -0.38268343f));
    if (sixteenths % 4 == 2) a = 0.70710678f * (a + times_minus_i(a));
    if (sixteenths % 4 == 3) a = times(a, pair(0.38268343f, -0.92387953f));
    return a;
}

// Each transforms v[0], v[s], v[2 s]... in place.
INLINE void dft1(float2* v, int s) {}

INLINE void dft2(float2* v, int s) {
    float2 a = v[0], b = v[s];
    v[0] = a + b, v[s] = a - b;
}

INLINE void dft3(float2* v, int s) {
    float2 sum = v[s] + v[2 * s], even = v[0] - 0.5f * sum, odd = 0.8660254f * times_minus_i(v[s] - v[2 * s]);
    v[0] = v[0] + sum, v[s] = even + odd, v[2 * s] = even - odd;
}

INLINE void dft4(float2* v, int s) {
    float2 a = v[0] + v[2 * s], b = v[0] - v[2 * s], c = v[s] + v[3 * s], d = times_minus_i(v[s] - v[3 * s]);
    v[0] = a + c, v[s] = b + d, v[2 * s] = a - c, v[3 * s] = b - d;
}

INLINE void dft5(float2* v, int s) {
    const float cos1 = 0.30901699f, cos2 = -0.80901699f, sin1 = 0.95105652f, sin2 = 0.58778525f;
    float2 a = v[s] + v[4 * s], b = v[2 * s] + v[3 * s];
    float2 c = times_minus_i(v[s] - v[4 * s]), d = times_minus_i(v[2 * s] - v[3 * s]);
    float2 even1 = v[0] + cos1 * a + cos2 * b, odd1 = sin1 * c + sin2 * d;
    float2 even2 = v[0] + cos2 * a + cos1 * b, odd2 = sin2 * c - sin1 * d;
    v[0] = v[0] + a + b;
    v[s] = even1 + odd1, v[2 * s] = even2 + odd2, v[3 * s] = even2 - odd2, v[4 * s] = even1 - odd1;
}

INLINE void dft7(float2* v, int s) {
    const float cos1 = 0.62348980f, cos2 = -0.22252093f, cos3 = -0.90096887f;
    const float sin1 = 0.78183148f, sin2 = 0.97492791f, sin3 = 0.43388374f;
    float2 a = v[s] + v[6 * s], b = v[2 * s] + v[5 * s], c = v[3 * s] + v[4 * s];
    float2 d = times_minus_i(v[s] - v[6 * s]), e = times_minus_i(v[2 * s] - v[5 * s]);
    float2 f = times_minus_i(v[3 * s] - v[4 * s]);
    float2 even1 = v[0] + cos1 * a + cos2 * b + cos3 * c, odd1 = sin1 * d + sin2 * e + sin3 * f;
    float2 even2 = v[0] + cos2 * a + cos3 * b + cos1 * c, odd2 = sin2 * d - sin3 * e - sin1 * f;
    float2 even3 = v[0] + cos3 * a + cos1 * b + cos2 * c, odd3 = sin3 * d - sin1 * e + sin2 * f;
    v[0] = v[0] + a + b + c;
    v[s] = even1 + odd1, v[2 * s] = even2 + odd2, v[3 * s] = even3 + odd3;
    v[4 * s] = even3 - odd3, v[5 * s] = even2 - odd2, v[6 * s] = even1 - odd1;
}

// Two small radices in registers save a trip through local memory. Coprime ones need no twiddles (Good, 1958).
#define COMPOSITE(R, P, Q, COPRIME)                                                                          \
    INLINE void dft##R(float2* v, int s) {                                                                   \
        float2 t[R];                                                                                         \
        UNROLL for (int n = 0; n < R; n++) t[n] = v[s * ((n / Q * (COPRIME ? Q : 1) + n % Q * P) % R)];      \
        UNROLL for (int a = 0; a < P; a++) dft##Q(t + a * Q, 1);                                             \
        UNROLL for (int n = 0; n < R; n++) t[n] = turn(t[n], COPRIME ? 0 : n / Q * (n % Q) * 16 / R);        \
        UNROLL for (int b = 0; b < Q; b++) dft##P(t + b, Q);                                                 \
        UNROLL for (int k = 0; k < R; k++) v[s * k] = t[COPRIME ? k % P * Q + k % Q : k];                    \
    }
COMPOSITE(6, 2, 3, 1)
COMPOSITE(8, 2, 4, 0)
COMPOSITE(10, 2, 5, 1)
COMPOSITE(12, 4, 3, 1)
COMPOSITE(14, 2, 7, 1)
COMPOSITE(15, 3, 5, 1)
COMPOSITE(16, 4, 4, 0)
COMPOSITE(20, 4, 5, 1)
