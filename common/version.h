#pragma once

#define CW_VERSION "0.1.0"
