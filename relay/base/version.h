#pragma once

#define RELAY_VERSION "0.1.0"
