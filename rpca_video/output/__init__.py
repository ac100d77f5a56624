"""Result folders: their pictures, report and pages, and putting them in place whole."""
