"""Operations on point clouds that the registration methods share. Nothing here depends on a method."""
