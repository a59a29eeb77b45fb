#include "tilegemm/Config/Manifest.h"
